package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	h "kelpie/conformance/harness"
)

func TestARollingRestartUnderLoadFailsNoClientAndLosesNothing(t *testing.T) {
	nodes := threeVoters(t)
	l := startLoad(t, nodes.NewTopic(t, 3, h.Props{"min.insync.replicas": "2"}))
	for _, node := range nodes.Nodes {
		l.awaitProgress()
		stopping := time.Now()
		node.Stop()
		l.awaitProgress()
		t.Logf("every client went on %.1fs after node %d was told to stop", time.Since(stopping).Seconds(), node.ID)
		h.Must(t, node.Start())
		awaitAllInSync(t, nodes)
	}
	l.awaitProgress()
	l.drain()
}

// load is an idempotent producer, a transactional one, Kafka's own, and a member of a group that commits what it
// reads. They retry as they do by default, and any error that they hand on fails the test. A record's key names its
// producer, and its value counts from 0.
type load struct {
	t             *testing.T
	topic         *h.Topic
	stopProducers func()
	mutex         sync.Mutex
	sent          map[string]int // by producer
	consumed      map[string]int
}

func startLoad(t *testing.T, topic *h.Topic) *load {
	l := &load{t: t, topic: topic, sent: map[string]int{"java": 0, "idempotent": 0, "transactional": 0}, consumed: map[string]int{}}
	plain, transactional := l.client(), l.client(kgo.TransactionalID("rolling"), kgo.Dialer(dialPatiently))
	member := l.client(kgo.ConsumerGroup("rolling"), kgo.ConsumeTopics(topic.Name), kgo.DisableAutoCommit(),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(500*time.Millisecond))
	java, closeJava := l.consoleProducer()
	producers := map[string]func(*kgo.Record) error{
		"java":       java,
		"idempotent": func(record *kgo.Record) error { return plain.ProduceSync(t.Context(), record).FirstErr() },
		"transactional": func(record *kgo.Record) error {
			return errors.Join(transactional.BeginTransaction(), transactional.ProduceSync(t.Context(), record).FirstErr(),
				transactional.EndTransaction(t.Context(), kgo.TryCommit))
		},
	}

	var producing, consuming sync.WaitGroup
	running, stop := context.WithCancel(t.Context())
	for name, send := range producers {
		producing.Go(func() { l.produce(running, name, send) })
	}
	consuming.Go(func() { l.consume(member) })
	l.stopProducers = sync.OnceFunc(func() { stop(); producing.Wait(); closeJava() })
	t.Cleanup(func() { plain.Close(); transactional.Close(); l.stopProducers(); consuming.Wait(); member.Close() })
	return l
}

func (l *load) seeds() (addrs []string) {
	for _, node := range l.topic.Cluster.Nodes {
		addrs = append(addrs, node.Addr)
	}
	return addrs
}

func (l *load) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(l.seeds()...), kgo.DefaultProduceTopic(l.topic.Name),
		kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.MetadataMinAge(200*time.Millisecond))...)
	h.Must(l.t, err)
	return client
}

// consoleProducer feeds records to Kafka's Java producer, which logs those that it gives up on.
func (l *load) consoleProducer() (send func(*kgo.Record) error, finish func()) {
	command := kafkaTool(l.t, "console-producer", "--bootstrap-server", strings.Join(l.seeds(), ","), "--topic", l.topic.Name,
		"--reader-property", "parse.key=true", "--timeout", "5",
		// The producer's own defaults, which the tool lowers.
		"--message-send-max-retries", "2147483647", "--request-timeout-ms", "30000")
	var output strings.Builder
	command.Stdout, command.Stderr = &output, &output
	input, err := command.StdinPipe()
	h.Must(l.t, err)
	h.Must(l.t, command.Start())
	send = func(record *kgo.Record) error {
		_, err := fmt.Fprintf(input, "%s\t%s\n", record.Key, record.Value)
		return err
	}
	return send, func() {
		input.Close()
		l.check("java", command.Wait())
		if strings.Contains(output.String(), "] ERROR ") {
			l.t.Errorf("java:\n%s", &output)
		}
	}
}

func (l *load) produce(running context.Context, name string, send func(*kgo.Record) error) {
	for count := 0; running.Err() == nil && l.check(name, send(kgo.KeyStringRecord(name, strconv.Itoa(count)))); count++ {
		l.mutex.Lock()
		l.sent[name]++
		l.mutex.Unlock()
		time.Sleep(5 * time.Millisecond)
	}
}

// consume counts each record once. After a rebalance it may be handed one again, but only at the same place.
func (l *load) consume(member *kgo.Client) {
	places := map[string]string{}
	for ctx := l.t.Context(); ctx.Err() == nil; {
		fetches := member.PollFetches(ctx)
		l.mutex.Lock()
		for record := range fetches.RecordsAll() {
			name, place := fmt.Sprintf("%s/%s", record.Key, record.Value), fmt.Sprint(record.Partition, ":", record.Offset)
			if first, seen := places[name]; !seen {
				places[name] = place
				l.consumed[string(record.Key)]++
			} else if first != place {
				l.t.Errorf("%s is at %s and at %s", name, first, place)
			}
		}
		l.mutex.Unlock()
		if !l.check("fetch", fetches.Err()) || !l.check("commit", commit(ctx, member)) {
			return
		}
	}
}

// commit asks again after a refused connection, which is no answer of a broker's. franz-go looks for a coordinator at
// any address that it knows, and gives up if its concurrent requests make it pick a stopped node twice in a row.
func commit(ctx context.Context, member *kgo.Client) (err error) {
	for range 3 {
		if err = member.CommitUncommittedOffsets(ctx); !errors.Is(err, syscall.ECONNREFUSED) {
			break
		}
	}
	return err
}

// dialPatiently has franz-go retry a refused connection, as it does one that times out. It would give up on the commit of
// a transaction in the same way as on that of offsets, and does not let its caller ask again.
func dialPatiently(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if errors.Is(err, syscall.ECONNREFUSED) {
		err = &net.OpError{Op: "dial", Net: network, Err: os.ErrDeadlineExceeded}
	}
	return conn, err
}

// check fails the test at an error, unless the test's own end caused it.
func (l *load) check(client string, err error) (ok bool) {
	if err != nil && l.t.Context().Err() == nil {
		l.t.Errorf("%s: %v", client, err)
	}
	return err == nil
}

func (l *load) counts() (sent, consumed map[string]int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return maps.Clone(l.sent), maps.Clone(l.consumed)
}

// awaitProgress waits until the consumer has new records from every producer.
func (l *load) awaitProgress() {
	l.t.Helper()
	sent, _ := l.counts()
	for name, before := range sent {
		h.Eventually(l.t, "new records come from "+name, func() bool {
			if l.t.Failed() {
				l.t.FailNow()
			}
			_, consumed := l.counts()
			return consumed[name] > before+20
		})
	}
}

// drain stops the producers, and waits until the consumer has all that they sent.
func (l *load) drain() {
	l.t.Helper()
	l.stopProducers()
	h.Eventually(l.t, "the consumer has every record", func() bool {
		sent, consumed := l.counts()
		return l.t.Failed() || maps.Equal(sent, consumed)
	})
}
