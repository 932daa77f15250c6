package storage

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

func TestASecondBrokerOnTheSameDirectoryDoesNotStart(t *testing.T) {
	first := h.StartCluster(t, h.Options{})
	topic := first.NewTopic(t, 1, nil)
	topic.Append(0, h.At(100))

	second, err := h.New(h.Options{Props: h.Props{"log.dirs": first.Node(1).DataDir()}})
	h.Must(t, err)
	t.Cleanup(second.Close)
	if err := second.Start(); err == nil || !strings.Contains(err.Error(), first.Node(1).DataDir()) {
		t.Errorf("the second broker did not refuse the directory by name: %v", err)
	}
	h.Equal(t, "the second broker runs", second.Node(1).Running(), false)
	accepted(topic, "the first broker's next batch", h.At(200), 1)
	h.Equal(t, "records", timesFrom(topic, 0), []h.Listed{found(0, 100), found(1, 200)})
}

// smallDisk mounts a file system of 32 MiB for the length of the test.
func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=32m"); err != nil {
		t.Skip("cannot mount a tmpfs:", err)
	}
	t.Cleanup(func() { h.Must(t, syscall.Unmount(dir, 0)) })
	return dir
}

// fillDisk writes until a batch is refused.
func (w *writer) fillDisk() {
	answer := send(w.topic, w.next())
	for ; answer.ErrorCode == 0; answer = send(w.topic, w.next()) {
		h.Equal(w.topic.T, "the batch's offset", answer.BaseOffset, w.written)
		w.written++
	}
	h.Code(w.topic.T, "a write to the full disk", answer.ErrorCode, kerr.KafkaStorageError)
}

func TestAFullDiskRefusesWritesUntilThereIsRoomAgain(t *testing.T) {
	h.SkipOnKafka(t, "it takes the directory offline")
	const roomSegments = 5 // Well over what a broker may hold in reserve.
	disk := smallDisk(t)
	own := h.StartCluster(t, h.Options{Props: h.Props{
		"log.dirs":                        filepath.Join(disk, "data"),
		"log.segment.bytes":               "1048576",
		"log.initial.task.delay.ms":       "0",
		"log.retention.check.interval.ms": "100",
		"log.segment.delete.delay.ms":     "100",
	}})
	ballast := func() *h.Topic {
		topic := own.NewTopic(t, 1, nil)
		for range roomSegments {
			topic.Append(0, wholeSegment(100))
		}
		return topic
	}
	trimmed, expired, deleted := ballast(), ballast(), ballast()
	stranger := filepath.Join(disk, "another program's file")
	h.Must(t, os.WriteFile(stranger, make([]byte, roomSegments*segmentBytes), 0o644))

	writer := newWriter(own.NewTopic(t, 1, nil))
	for _, remedy := range []struct {
		name  string
		apply func()
	}{
		{"DeleteRecords", func() { trimmed.DeleteBefore(0, roomSegments) }},
		{"a shorter retention", func() { configure(expired, "retention.ms", anHour) }},
		{"DeleteTopics", func() {
			request := &kmsg.DeleteTopicsRequest{Version: 5, TimeoutMillis: 60000, TopicNames: []string{deleted.Name}}
			h.Code(t, "DeleteTopics", h.Call[*kmsg.DeleteTopicsResponse](t, deleted.Conn, request).Topics[0].ErrorCode, nil)
		}},
		{"removing another file", func() { h.Must(t, os.Remove(stranger)) }},
	} {
		writer.fillDisk()
		h.Equal(t, "latest on the full disk", writer.topic.Ask(h.Latest).Offset, writer.written)
		writer.check()
		remedy.apply()
		// Room for less than this could have been left over, or lent from the reserve.
		goal := writer.written + 2*segmentBytes/int64(len(writer.next().Bytes()))
		h.Eventually(t, "writes resume after "+remedy.name, func() bool {
			writer.fillDisk()
			return writer.written >= goal
		})
	}

	own.Node(1).Kill()
	h.Must(t, own.Node(1).Start())
	writer.topic = writer.topic.On(1)
	writer.topic.AwaitLeader(0)
	writer.check()
}
