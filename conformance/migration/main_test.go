// Moving between Apache Kafka and $BROKER with every offset intact: by opening its data, and by joining its cluster.
//
// Kafka is always ../../reference/kafka. With Kafka as $BROKER too, the scenarios check themselves.
package migration

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

const (
	reference = "../../reference/kafka"
	kafka     = reference + " serve"
)

var kelpie = os.Getenv("BROKER")

// release is a version of Kafka.
type release struct {
	version  string
	ceilings map[kmsg.Key]int16 // where the harness asks at a version that it does not have
}

var (
	kafka44 = release{version: "4.4.0"}
	kafka40 = release{version: "4.0.2", ceilings: map[kmsg.Key]int16{kmsg.Fetch: 17, kmsg.ListOffsets: 10}}
)

// settings make Kafka clean and checkpoint at once, and keep a group's member for longer than any test.
var settings = h.Props{
	"log.initial.task.delay.ms":                        "0",
	"log.cleaner.backoff.ms":                           "100",
	"log.cleaner.dedupe.buffer.size":                   "4194304",
	"log.flush.start.offset.checkpoint.interval.ms":    "200",
	"broker.session.timeout.ms":                        "6000",
	"broker.heartbeat.interval.ms":                     "500",
	"group.consumer.session.timeout.ms":                "600000",
	"group.consumer.max.session.timeout.ms":            "600000",
	"replica.selector.class":                           "org.apache.kafka.common.replica.RackAwareReplicaSelector",
	"num.network.threads":                              "3", // These are in the server.properties that Kafka ships.
	"num.io.threads":                                   "8",
	"num.recovery.threads.per.data.dir":                "1",
	"socket.send.buffer.bytes":                         "102400",
	"socket.receive.buffer.bytes":                      "102400",
	"socket.request.max.bytes":                         "104857600",
	"share.coordinator.state.topic.replication.factor": "1",
	"share.coordinator.state.topic.min.isr":            "1",
}

// start runs a cluster of the release, with ACLs on and a listener for SCRAM.
func (r release) start(t *testing.T, options h.Options) *h.Cluster {
	t.Helper()
	if kelpie == "" {
		t.Fatal("set BROKER to the command that starts a broker; see README.md")
	}
	configure := options.Configure
	options.Command = kafka
	options.Configure = func(node *h.Node) {
		node.UseSmallJVM()
		node.Ceilings = r.ceilings
		maps.Copy(node.Props, settings)
		maps.Copy(node.Props, h.Authorizer)
		if node.Command == kafka {
			node.Env["KAFKA_VERSION"] = r.version
			delete(node.Props, "cluster.id") // Kafka has it only in meta.properties.
		}
		if node.IsBroker() {
			node.AddListener("USERS", "SASL_PLAINTEXT", h.Mechanisms(mechanism), h.ScramLogins)
			node.Props["broker.rack"] = rack(node.ID)
		}
		if configure != nil {
			configure(node)
		}
	}
	return h.StartCluster(t, options)
}

// startApart is start with a controller that is no broker.
func (r release) startApart(t *testing.T, options h.Options) *h.Cluster {
	t.Helper()
	options.ControllerCommand = kafka
	return r.start(t, options)
}

func rack(node int32) string { return fmt.Sprint("rack-", node) }

// twoLogDirs gives a broker a second directory. The metadata log is in the first.
func twoLogDirs(node *h.Node) {
	if node.IsBroker() {
		node.Props["log.dirs"] += "," + node.DataDir() + "2"
	}
}

func logDirs(node *h.Node) []string { return strings.Split(node.Props["log.dirs"], ",") }

// partitionDir is where the node keeps a partition.
func partitionDir(node *h.Node, topic *h.Topic, partition int32) string {
	topic.T.Helper()
	for _, dir := range logDirs(node) {
		path := filepath.Join(dir, fmt.Sprint(topic.Name, "-", partition))
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	topic.T.Fatalf("node %d has no directory for %s-%d", node.ID, topic.Name, partition)
	return ""
}

// useKelpie has a stopped node's next start be $BROKER's, with the same settings and data.
func useKelpie(node *h.Node) {
	node.Command = kelpie
	delete(node.Env, "KAFKA_VERSION")
}

// takeBack undoes useKelpie.
func (r release) takeBack(node *h.Node) { node.Command, node.Env["KAFKA_VERSION"] = kafka, r.version }

// endings are the ways in which a process leaves its data.
var endings = map[string]func(*h.Node){"stopped": (*h.Node).Stop, "killed": (*h.Node).Kill}

// run gives what a command printed on each stream, and its exit status.
func run(t *testing.T, program string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var out, problems strings.Builder
	command := exec.CommandContext(ctx, program, args...)
	command.Env = append(os.Environ(), "KAFKA_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC") // Quicker to start.
	command.Stdout, command.Stderr = &out, &problems
	if err := command.Run(); !errors.As(err, new(*exec.ExitError)) {
		h.Must(t, err)
	}
	return out.String(), problems.String(), command.ProcessState.ExitCode()
}

// tool runs one of Kafka's tools, which must succeed.
func tool(t *testing.T, name string, args ...string) {
	t.Helper()
	if stdout, stderr, status := run(t, reference, append([]string{name}, args...)...); status != 0 {
		t.Fatalf("%s %v: status %d\n%s%s", name, args, status, stdout, stderr)
	}
}

func matches(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("nothing matches %q in:\n%s", pattern, text)
	}
}

func succeeds(t testing.TB, what string, code int16) {
	t.Helper()
	if err := kerr.ErrorForCode(code); err != nil {
		t.Fatal(what, ": ", err)
	}
}

func newClient(t *testing.T, cluster *h.Cluster, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	var seeds []string
	for _, node := range cluster.Nodes {
		seeds = append(seeds, node.Addr)
	}
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(seeds...), kgo.MetadataMinAge(200*time.Millisecond))...)
	h.Must(t, err)
	return client
}

// facts are what must not change, each under a name.
type facts map[string]string

func (f facts) note(name string, value any) { f[name] = fmt.Sprintf("%+v", value) }

// same reports every fact that was changed, lost or gained.
func same(t testing.TB, when string, got, want facts) {
	t.Helper()
	all := maps.Clone(want)
	maps.Copy(all, got)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if got[name] != want[name] {
			t.Errorf("%s, %s:\n got %s\nwant %s", when, name, got[name], want[name])
		}
	}
}

// files gives the time, size and digest of every file under the directories, and the name of every directory.
func files(t testing.TB, dirs ...string) facts {
	t.Helper()
	return walk(t, dirs, func(path string, info fs.FileInfo) (any, error) {
		data, err := os.ReadFile(path)
		return fmt.Sprintf("%v, %d bytes, %x", info.ModTime(), info.Size(), sha256.Sum256(data)), err
	})
}

// listing is files without the digests, and so much quicker.
func listing(t testing.TB, dirs ...string) facts {
	t.Helper()
	return walk(t, dirs, func(_ string, info fs.FileInfo) (any, error) {
		return fmt.Sprintf("%v, %d bytes", info.ModTime(), info.Size()), nil
	})
}

func walk(t testing.TB, dirs []string, describe func(string, fs.FileInfo) (any, error)) facts {
	t.Helper()
	found := facts{}
	for _, dir := range dirs {
		err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
			var description any = "a directory"
			if err == nil && !info.IsDir() {
				description, err = describe(path, info)
			}
			if errors.Is(err, fs.ErrNotExist) { // A running node has just removed it.
				return nil
			}
			found.note(path, description)
			return err
		})
		h.Must(t, err)
	}
	return found
}

// withoutLocks leaves out the files that a broker must make before it may even read the rest.
func (f facts) withoutLocks() facts {
	maps.DeleteFunc(f, func(path, _ string) bool { return filepath.Base(path) == ".lock" })
	return f
}
