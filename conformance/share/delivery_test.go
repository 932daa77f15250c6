package share

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

func atMost(count int32, mode int8) func(*kmsg.ShareFetchRequest) {
	return func(request *kmsg.ShareFetchRequest) { request.MaxRecords, request.ShareAcquireMode = count, mode }
}

func TestOnlyAReleasedRecordIsDeliveredAgain(t *testing.T) {
	t.Parallel()
	g := newGroup(t, filled(t, 4), fromStart)
	a, b := g.join(), g.join()
	h.Equal(t, "the first delivery", a.take(), "0-3#1")
	h.Equal(t, "while they are locked", b.poll(), "")
	h.Code(t, "another member's acknowledgement", b.acknowledge(0, 3, accept), kerr.InvalidRecordState)
	a.must(0, 3, accept, release, reject, accept)
	h.Equal(t, "the second delivery", b.take(), "1-1#2")
	h.Code(t, "a repeated acknowledgement", a.acknowledge(3, 3, accept), kerr.InvalidRecordState)
	g.awaitLag(1)
	b.must(1, 1, accept)
	g.awaitLag(0)
	h.Equal(t, "afterwards", a.poll(), "")
}

func TestAGroupStartsAtTheEndUnlessItIsSetOtherwise(t *testing.T) {
	t.Parallel()
	topic := cluster.NewTopic(t, 1, nil)
	topic.Append(0, h.At(time.Now().Add(-2*time.Hour).UnixMilli()), records(2))
	recent := newGroup(t, topic, h.Props{"share.auto.offset.reset": "by_duration:PT1H"})
	h.Equal(t, "by duration", recent.join().take(), "1-2#1")

	latest := newGroup(t, topic).join()
	var got string
	h.Eventually(t, "a new record is delivered", func() bool {
		topic.Append(0, records(1))
		got = latest.poll()
		return got != ""
	})
	h.Equal(t, "an old record is among "+got, got[1] == '-' && got[0] < '3', false)
	h.Code(t, "a duration in months", recent.set("share.auto.offset.reset", "by_duration:P1M"), kerr.InvalidConfig)
}

func TestMaxRecordsEndsAtABatchUnlessItIsStrict(t *testing.T) {
	t.Parallel()
	m := newGroup(t, filled(t, 5, 5, 5), fromStart).join()
	h.Equal(t, "by batches", m.take(atMost(3, 0)), "0-4#1")
	h.Equal(t, "strictly", m.take(atMost(3, 1)), "5-7#1")
	h.Equal(t, "the rest", m.take(), "8-14#1")
}

func TestNoMoreIsDeliveredWhileTooManyRecordsAreInFlight(t *testing.T) {
	t.Parallel()
	m := newGroup(t, filled(t, 100, 10), fromStart, h.Props{"share.partition.max.record.locks": "100"}).join()
	h.Equal(t, "up to the limit", m.take(atMost(100, 0)), "0-99#1")
	m.must(1, 99, accept)
	h.Equal(t, "while the oldest is unfinished", m.poll(), "")
	m.must(0, 0, accept)
	h.Equal(t, "once it is finished", m.take(), "100-109#1")
}

func TestALockRunsOutAndARecordIsGivenUpAtTheDeliveryLimit(t *testing.T) {
	t.Parallel()
	g := newGroup(t, filled(t, 2), fromStart, h.Props{"share.record.lock.duration.ms": "1000", "share.delivery.count.limit": "2"})
	a, b := g.join(), g.join()
	h.Equal(t, "the first delivery", a.take(), "0-1#1")
	h.Equal(t, "after the lock has run out", b.take(), "0-1#2")
	g.awaitLag(0)
	h.Equal(t, "after the limit", a.poll(), "")
}

func TestARenewalKeepsTheLock(t *testing.T) {
	t.Parallel()
	g := newGroup(t, filled(t, 2), fromStart, h.Props{"share.record.lock.duration.ms": "3000"})
	a, b := g.join(), g.join()
	h.Equal(t, "the first delivery", a.take(), "0-1#1")
	var got string
	h.Eventually(t, "the lock that is not renewed runs out", func() bool {
		a.must(0, 0, renew)
		got = b.poll()
		return got != ""
	})
	h.Equal(t, "the second delivery", got, "1-1#2")
	a.must(0, 0, accept)

	strict := newGroup(t, g.topic, fromStart, h.Props{"share.renew.acknowledge.enable": "false"}).join()
	strict.take()
	h.Code(t, "a renewal that the group forbids", strict.acknowledge(0, 0, renew), kerr.InvalidRecordState)
}

func TestRecordsAreReleasedWhenASessionOrItsConnectionEnds(t *testing.T) {
	t.Parallel()
	g := newGroup(t, filled(t, 1), fromStart, h.Props{"share.record.lock.duration.ms": "60000"})
	a, b, c := g.join(), g.join(), g.join()
	h.Equal(t, "the first delivery", a.take(), "0-0#1")
	a.leave()
	h.Equal(t, "after a close", b.take(), "0-0#2")
	h.Must(t, b.conn.Close())
	began := time.Now()
	h.Equal(t, "after a disconnection", c.take(), "0-0#3")
	h.Equal(t, "it waited for the lock", time.Since(began) > 50*time.Second, false)
}

func TestAWaitingFetchIsWokenByARecordAndByARelease(t *testing.T) {
	t.Parallel()
	g := newGroup(t, filled(t, 1), fromStart)
	a, b := g.join(), g.join()
	a.take()
	h.Equal(t, "while it is locked", b.poll(), "")
	woken := func(want string, wake func()) {
		t.Helper()
		request := b.fetchRequest()
		request.MaxWaitMillis = 20_000
		h.Must(t, b.conn.Send(request))
		wake()
		response, err := b.conn.Receive(request)
		h.Must(t, err)
		b.sessionEpoch++
		h.Equal(t, "what woke it", acquired(response.(*kmsg.ShareFetchResponse)), want)
	}
	woken("0-0#2", func() { a.must(0, 0, release) })
	woken("1-1#1", func() { g.topic.Append(0, records(1)) })
}

func TestReadCommittedSkipsAbortedRecordsAndWaitsForOpenOnes(t *testing.T) {
	t.Parallel()
	topic := filled(t)
	producer := cluster.NewTxnProducer(t, h.TxnV2)
	producer.Append(topic, 0, records(2))
	producer.Abort()
	producer.AwaitMarkers()
	producer.Append(topic, 0, records(2))
	m := newGroup(t, topic, fromStart, h.Props{"share.isolation.level": "read_committed"}).join()
	for range 5 {
		got := m.poll()
		h.Equal(t, "before the commit, "+got+" has records", got != "" && got != "2-2#1", false)
	}
	producer.Commit()
	// Kafka also hands out the markers, for the client to acknowledge as gaps.
	h.Equal(t, "after it", m.take(), h.Differs("3-5#1", "3-4#1"))
}

func TestRecordsThatTheLogNoLongerHasAreSkipped(t *testing.T) {
	t.Parallel()
	m := newGroup(t, filled(t, 2, 2, 2), fromStart).join()
	h.Equal(t, "the first batch", m.take(atMost(2, 0)), "0-1#1")
	m.must(0, 1, release)
	m.topic.DeleteBefore(0, 4)
	h.Equal(t, "after the deletion", m.take(), "4-5#1")
}

func TestMalformedAcknowledgementsChangeNothing(t *testing.T) {
	t.Parallel()
	m := newGroup(t, filled(t, 3), fromStart).join()
	m.take()
	for why, code := range map[string]int16{
		"backwards":        m.acknowledge(2, 1, accept),
		"no type":          m.acknowledge(0, 1),
		"too few types":    m.acknowledge(0, 2, accept, accept),
		"an unknown type":  m.acknowledge(0, 0, 9),
		"past what it has": m.acknowledge(0, 1<<62, accept),
	} {
		h.Code(t, why, code, kerr.InvalidRequest)
	}
	m.must(0, 2, accept, gap, accept)
}

func TestASessionChecksItsEpoch(t *testing.T) {
	t.Parallel()
	m := newGroup(t, filled(t)).join()
	at := func(epoch int32) int16 {
		request := m.fetchRequest()
		request.ShareSessionEpoch = epoch
		return m.fetchWith(request).ErrorCode
	}
	h.Code(t, "before it is opened", at(1), kerr.ShareSessionNotFound)
	h.Code(t, "opening", at(0), nil)
	h.Code(t, "skipping an epoch", at(2), kerr.InvalidShareSessionEpoch)
	h.Code(t, "the next epoch", at(1), nil)
	h.Code(t, "repeating it", at(1), kerr.InvalidShareSessionEpoch)
	h.Code(t, "closing", at(-1), nil)
	h.Code(t, "after it is closed", at(2), kerr.ShareSessionNotFound)
}
