package tier

import (
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// ownCluster has a store that no other test uses, and a count of the large files in it.
func ownCluster(t *testing.T) (topic *h.Topic, stored func() int) {
	if gate != nil {
		t.Skip("it looks at the store's files")
	}
	own := h.StartCluster(t, h.Options{Configure: enableTiering})
	topic = own.NewTopic(t, 1, dropLocal)
	topic.Append(0, segment(100), segment(200), segment(300))
	awaitOffset(topic, 0, h.EarliestLocal, 2)
	stored = func() (count int) {
		h.Must(t, filepath.Walk(own.Node(1).RemoteStore(), func(_ string, file fs.FileInfo, err error) error {
			if err == nil && file.Size() > segmentBytes/2 {
				count++
			}
			return nil
		}))
		return count
	}
	h.Equal(t, "segments in the store", stored(), 2)
	return topic, stored
}

func TestDeletingATopicEmptiesTheStore(t *testing.T) {
	topic, stored := ownCluster(t)
	request := &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{topic.Name}, TimeoutMillis: 30000}
	h.Code(t, "deletion", h.Call[*kmsg.DeleteTopicsResponse](t, topic.Conn, request).Topics[0].ErrorCode, nil)
	h.Eventually(t, "the store is empty", func() bool { return stored() == 0 })
}

func TestTurningTieringOffNeedsLeaveToDeleteAndThenDoes(t *testing.T) {
	topic, stored := ownCluster(t)
	h.Code(t, "without leave", trySetConfig(topic, "remote.storage.enable", "false"), kerr.InvalidConfig)
	h.Code(t, "compaction", trySetConfig(topic, "cleanup.policy", "compact"), kerr.InvalidConfig)
	setConfig(topic, "remote.log.delete.on.disable", "true")
	setConfig(topic, "remote.storage.enable", "false")
	awaitOffset(topic, 0, h.Earliest, 2)
	h.Equal(t, "what is left", replay(topic, 2), []int64{300})
	h.Eventually(t, "the store is empty", func() bool { return stored() == 0 })
}

func TestATierThatTakesNoMoreUploadsIsStillReadAndStillExpires(t *testing.T) {
	topic := tiered(t, segment(100), segment(200), segment(300))
	setConfig(topic, "local.retention.bytes", "-2")
	setConfig(topic, "remote.log.copy.disable", "true")
	h.Equal(t, "the whole log", replay(topic, 0), []int64{100, 200, 300})
	topic.Append(0, segment(400), segment(500))
	setConfig(topic, "retention.bytes", "1")
	awaitOffset(topic, 0, h.Earliest, 4)
}

func TestACrashJustAfterDeleteRecordsInTheTierBringsNothingBack(t *testing.T) {
	h.SkipOnKafka(t, "the deleted records return")
	topic := tiered(t, segment(100, 200), segment(300, 400), segment(500))
	topic.DeleteBefore(0, 3)
	cluster.Node(1).Kill()
	h.Must(t, cluster.Node(1).Start())
	topic = topic.On(1)
	h.Equal(t, "earliest", topic.Ask(h.Earliest).Offset, 3)
	h.Equal(t, "a deleted time", topic.Ask(100), h.Listed{Offset: 3, Timestamp: 400})
}

func TestTieringThatBeginsAfterDeleteRecordsNamesNoDeletedOffset(t *testing.T) {
	h.SkipOnKafka(t, "it names one")
	topic := cluster.NewTopic(t, 1, h.Props{"segment.bytes": dropLocal["segment.bytes"], "local.retention.bytes": "1"})
	topic.Append(0, segment(100, 200))
	topic.DeleteBefore(0, 1)
	setConfig(topic, "remote.storage.enable", "true")
	h.Equal(t, "latest tiered", locate(topic, h.LatestTiered), nowhere)
	h.Equal(t, "earliest pending upload", topic.Ask(h.EarliestPendingUpload).Offset, 1)
	topic.Append(0, segment(300))
	awaitOffset(topic, 0, h.EarliestLocal, 2)
	h.Equal(t, "earliest", topic.Ask(h.Earliest).Offset, 1)
	h.Equal(t, "a deleted time", topic.Ask(100), h.Listed{Offset: 1, Timestamp: 200})
}
