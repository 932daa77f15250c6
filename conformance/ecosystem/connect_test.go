package ecosystem

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	h "kelpie/conformance/harness"
)

// A distributed worker copies a file to a topic in transactions, and the topic to another file. The worker is killed with
// a transaction open, and later the broker is. The topic must have each line once.
func TestConnectCopiesAFileExactlyOnce(t *testing.T) {
	cluster := startNode(t, h.Options{})
	node, topic := cluster.Node(1), cluster.NewTopic(t, 1, nil)
	rest, input, copied := h.FreeAddr(), writeFile(t, "input", ""), writeFile(t, "copy", "")
	settings := h.Props{
		"bootstrap.servers": node.Addr, "group.id": "connect", "listeners": "http://" + rest,
		"exactly.once.source.support": "enabled", "consumer.isolation.level": "read_committed",
		"key.converter":    "org.apache.kafka.connect.storage.StringConverter",
		"value.converter":  "org.apache.kafka.connect.storage.StringConverter",
		"plugin.discovery": "service_load", "offset.flush.interval.ms": "1000",
		"session.timeout.ms": "6000", "heartbeat.interval.ms": "1000", "scheduled.rebalance.max.delay.ms": "0",
	}
	for _, store := range []string{"config", "offset", "status"} {
		settings[store+".storage.topic"], settings[store+".storage.replication.factor"] = "connect-"+store, "1"
	}
	worker := startJVM(t, "org.apache.kafka.connect.cli.ConnectDistributed", settings)
	addConnector(worker, rest, "source", h.Props{
		"connector.class": "FileStreamSource", "file": input, "topic": topic.Name,
		"exactly.once.support": "required", "transaction.boundary": "interval",
	})
	addConnector(worker, rest, "sink", h.Props{"connector.class": "FileStreamSink", "file": copied, "topics": topic.Name})

	file, err := os.OpenFile(input, os.O_APPEND|os.O_WRONLY, 0)
	h.Must(t, err)
	defer file.Close()
	var lines []string
	write := func() {
		for range 10 {
			lines = append(lines, fmt.Sprint("line-", len(lines)))
			_, err := fmt.Fprintln(file, lines[len(lines)-1])
			h.Must(t, err)
		}
	}
	awaitCommitted := func() {
		write()
		worker.await("the last line is committed", func() bool { return slices.Contains(committed(topic, 0), lines[len(lines)-1]) })
		h.Equal(t, "the committed lines", committed(topic, 0), lines)
	}
	isOpen := func() bool {
		answer := topic.FetchCommitted(0, 0)
		return answer.LastStableOffset < answer.HighWatermark
	}
	awaitOpen := func() { worker.await("a transaction is open", func() bool { write(); return isOpen() }) }

	awaitCommitted()
	awaitOpen()
	worker.kill()
	worker.start()
	awaitCommitted()

	awaitOpen()
	node.Kill()
	h.Must(t, node.Start())
	topic.Conn = node.Connect(t)
	topic.AwaitLeader(0)
	awaitCommitted()

	worker.await("the sink, which may repeat lines, has written them all", func() bool {
		text, err := os.ReadFile(copied)
		h.Must(t, err)
		return slices.Equal(slices.Compact(slices.Sorted(strings.FieldsSeq(string(text)))), slices.Sorted(slices.Values(lines)))
	})
}

func addConnector(worker *jvm, rest, name string, settings h.Props) {
	t := worker.t
	body, err := json.Marshal(settings)
	h.Must(t, err)
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	worker.await("the worker takes the connector "+name, func() bool {
		request, err := http.NewRequest(http.MethodPut, "http://"+rest+filepath.Join("/connectors", name, "config"), strings.NewReader(string(body)))
		h.Must(t, err)
		request.Header.Set("Content-Type", "application/json")
		response, err := client.Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode < http.StatusMultipleChoices
	})
}

// committed gives the values of a partition at read_committed.
func committed(topic *h.Topic, partition int32) (values []string) {
	for offset := int64(0); ; {
		answer := topic.FetchCommitted(partition, offset)
		offsets := h.Offsets(topic.T, answer.RecordBatches)
		if len(offsets) == 0 {
			return values
		}
		for _, record := range h.Committed(topic.T, answer) {
			values = append(values, string(record.Value))
		}
		offset = offsets[len(offsets)-1] + 1
	}
}
