package clients

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	h "kelpie/conformance/harness"
)

// Burrow insists on a ZooKeeper address, but with the root path "/" and no notifier it never needs an answer.
const burrowSettings = `
[zookeeper]
servers = [%[1]q]
root-path = "/"

[httpserver.default]
address = %[2]q

[client-profile.default]
kafka-version = "2.1.0"

[cluster.local]
class-name = "kafka"
client-profile = "default"
servers = [%[3]q]
offset-refresh = 1

[consumer.local]
class-name = "kafka"
client-profile = "default"
cluster = "local"
servers = [%[3]q]
`

// startBurrow gives the address of its HTTP server.
func startBurrow(t testing.TB, broker string) string {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	h.Must(t, err)
	t.Cleanup(func() { silent.Close() })
	dir, server := t.TempDir(), h.FreeAddr()
	h.Must(t, os.WriteFile(filepath.Join(dir, "burrow.toml"), fmt.Appendf(nil, burrowSettings, silent.Addr(), server, broker), 0o644))
	command := program(t, "Burrow", "--config-dir", dir)
	command.Dir = dir
	launch(t, command)
	return server
}

// burrowLag gives a group's total lag, or -1 while Burrow does not know the group.
func burrowLag(t testing.TB, server, group string) int {
	response, err := http.Get("http://" + server + "/v3/kafka/local/consumer/" + group + "/lag")
	if err != nil {
		return -1
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return -1
	}
	var report struct{ Status struct{ TotalLag int } }
	h.Must(t, json.NewDecoder(response.Body).Decode(&report))
	return report.Status.TotalLag
}

func TestBurrowFollowsAGroupsLag(t *testing.T) {
	h.SkipOnKafka(t, "Burrow 1.2 needs ListOffsets v0, and committed offsets in a record version below 4")
	t.Parallel()
	cluster := h.StartCluster(t, h.Options{Props: h.Props{"legacy.lag.monitors.enable": "true"}})
	topic, now := cluster.NewTopic(t, 2, nil), time.Now().UnixMilli()
	topic.Append(0, h.At(now, now, now, now, now))
	topic.Append(1, h.At(now, now, now))
	group := topic.NewGroup()
	group.Commit(0, 0) // Burrow does not start without __consumer_offsets.
	server := startBurrow(t, cluster.Node(1).Addr)
	// Burrow drops a commit that it reads before it has learnt the partition's end, so commit as a consumer does: often.
	await := func(lag int, offsets ...int64) {
		h.Eventually(t, fmt.Sprint("the lag is ", lag), func() bool {
			group.Commit(offsets...)
			return burrowLag(t, server, group.Name) == lag
		})
	}
	await(4+1, 1, 2)
	topic.Append(1, h.At(now, now))
	await(1+3, 4, 2)
}
