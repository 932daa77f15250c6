package cluster

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// kafkaTool prepares one of the tools that come with Kafka. It is killed if it hangs or outlives the test.
func kafkaTool(t *testing.T, name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	command := exec.CommandContext(ctx, "../../reference/kafka", append([]string{name}, args...)...)
	command.Env = append(os.Environ(), "KAFKA_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC") // Quicker to start.
	return command
}

// ask runs a tool against a node, and gives what it printed.
func ask(t *testing.T, node *h.Node, tool string, args ...string) string {
	t.Helper()
	output, err := kafkaTool(t, tool, append([]string{"--bootstrap-server", node.Addr}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", tool, args, err, output)
	}
	return string(output)
}

// matches checks that each regular expression is found in the text. ^ and $ stand for the ends of a line.
func matches(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			t.Errorf("nothing matches %q in:\n%s", pattern, text)
		}
	}
}

func TestReassignPartitionsMovesAPartitionNoFasterThanItsThrottle(t *testing.T) {
	const records = 32
	topic := cluster.NewTopicOn(t, []int32{1}, 1, nil)
	for range records {
		topic.Append(0, h.NewBatch(h.Record{Timestamp: 100, Value: make([]byte, 256<<10)}))
	}
	plan := filepath.Join(t.TempDir(), "plan.json")
	h.Must(t, os.WriteFile(plan, fmt.Appendf(nil, `{"version":1,"partitions":[{"topic":%q,"partition":0,"replicas":[2,3]}]}`, topic.Name), 0o644))
	reassign := func(args ...string) string {
		return ask(t, cluster.Node(2), "reassign-partitions", append(args, "--reassignment-json-file", plan)...)
	}

	matches(t, reassign("--execute", "--throttle", "10000"), "throttle limit was set to 10000 B/s", "Successfully started")
	h.Equal(t, "throttles during the move", throttles(topic), h.Props{
		"leader.replication.throttled.replicas": "0:1", "follower.replication.throttled.replicas": "0:2,0:3",
		"leader.replication.throttled.rate": "10000", "follower.replication.throttled.rate": "10000",
	})
	matches(t, reassign("--verify"), topic.Name+"-0 is still in progress")
	if copied := topic.On(2).ReplicaOffset(0, h.Latest); copied > records/2 {
		t.Errorf("%d of %d records were copied in spite of the throttle", copied, records)
	}

	reassign("--execute", "--additional", "--throttle", "100000000")
	topic.AwaitISR(0, 2, 3)
	matches(t, reassign("--verify"), topic.Name+"-0 is completed", "Clearing broker-level throttles", "Clearing topic-level throttles")
	h.Eventually(t, "the throttles are gone", func() bool { return len(throttles(topic)) == 0 })
	h.Equal(t, "replicas", topic.Placement(0).Replicas, []int32{2, 3})
	h.Equal(t, "records on node 3", len(topic.On(3).ReplicaLog(0, 0, records)), records)
}

// throttles gives the replication throttles that are set on the topic and on node 1.
func throttles(topic *h.Topic) h.Props {
	topic.T.Helper()
	request := &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic.Name},
		{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"},
	}}
	set := h.Props{}
	for _, resource := range h.Call[*kmsg.DescribeConfigsResponse](topic.T, topic.Conn, request).Resources {
		h.Code(topic.T, "describing "+resource.ResourceName, resource.ErrorCode, nil)
		for _, config := range resource.Configs {
			if strings.Contains(config.Name, ".replication.throttled.") && config.Source != kmsg.ConfigSourceDefaultConfig && config.Value != nil {
				set[config.Name] = *config.Value
			}
		}
	}
	return set
}

func TestLeaderElectionGivesAPartitionToItsPreferredReplica(t *testing.T) {
	topic := replicated(t, []int32{1, 2, 3}, h.At(100))
	topic.Reassign(0, 3, 1, 2)
	elect := func() string {
		return ask(t, cluster.Node(2), "leader-election", "--election-type", "preferred", "--topic", topic.Name, "--partition", "0")
	}
	matches(t, elect(), `Successfully completed leader election \(PREFERRED\) for partitions `+topic.Name+"-0")
	topic.On(3).AwaitLeader(0)
	matches(t, elect(), "Valid replica already elected for partitions "+topic.Name+"-0")
}

func TestMetadataQuorumDescribesThreeVoters(t *testing.T) {
	h.SkipIfMixed(t)
	state := quorum(t).Node(1).DescribeQuorum(t)
	follower := quorum(t).Node(state.LeaderID%3 + 1)
	status := ask(t, follower, "metadata-quorum", "describe", "--status")
	matches(t, status, `^ClusterId: +`+h.ClusterID+`$`, fmt.Sprintf(`^LeaderId: +%d$`, state.LeaderID),
		fmt.Sprintf(`^LeaderEpoch: +%d$`, state.LeaderEpoch), `^HighWatermark: +[1-9]`, `^MaxFollowerLag: +\d{1,2}$`)
	replication := ask(t, follower, "metadata-quorum", "describe", "--replication")
	for _, node := range quorum(t).Nodes {
		matches(t, status, fmt.Sprintf(`^CurrentVoters: .*"id": %d,[^}]*"CONTROLLER://%s"`, node.ID, controllerAddr(node)))
		if node.ID == state.LeaderID {
			matches(t, replication, replicationRow(node.ID, "Leader"))
		} else {
			matches(t, replication, replicationRow(node.ID, "Follower"))
		}
	}
}

func TestMetadataQuorumDescribesBrokersAsObservers(t *testing.T) {
	leader, observers := int32(1), []int32{2, 3}
	if h.IsMixed() {
		leader, observers = h.ActiveAmong(t, cluster.Controllers).ID, []int32{1, 2, 3}
	}
	status := ask(t, cluster.Node(2), "metadata-quorum", "describe", "--status")
	replication := ask(t, cluster.Node(2), "metadata-quorum", "describe", "--replication")
	matches(t, status, fmt.Sprintf(`^LeaderId: +%d$`, leader))
	matches(t, replication, replicationRow(leader, "Leader"))
	for _, id := range observers {
		matches(t, status, fmt.Sprintf(`^CurrentObservers: .*"id": %d\b`, id))
		matches(t, replication, replicationRow(id, "Observer"))
	}
}

// replicationRow matches a node's id, its directory, a log end, a small lag, the times at which it last fetched and
// was last caught up, and its status.
func replicationRow(node int32, status string) string {
	return fmt.Sprintf(`^%d\s+\S{22}\s+[1-9]\d*\s+\d{1,2}\s+\d{13}\s+\d{13}\s+%s\b`, node, status)
}

func TestReplicaVerificationFindsTheReplicasAlike(t *testing.T) {
	topic := replicated(t, []int32{1, 2, 3}, h.At(100, 200), h.At(300))
	command := kafkaTool(t, "replica-verification",
		"--broker-list", cluster.Node(1).Addr, "--topics-include", topic.Name, "--time", "-2", "--report-interval-ms", "200")
	output, err := command.StdoutPipe()
	h.Must(t, err)
	command.Stderr = command.Stdout
	h.Must(t, command.Start())
	defer func() { _ = command.Process.Kill(); _ = command.Wait() }()
	defer time.AfterFunc(time.Minute, func() { _ = command.Process.Kill() }).Stop()

	lines, printed := bufio.NewScanner(output), ""
	awaitNoLagAt := func(offset int) {
		t.Helper()
		for lines.Scan() {
			printed += lines.Text() + "\n"
			if strings.Contains(lines.Text(), fmt.Sprintf("max lag is 0 for partition %s-0 at offset %d ", topic.Name, offset)) {
				return
			}
		}
		t.Fatalf("no report at offset %d in:\n%s", offset, printed)
	}
	awaitNoLagAt(3) // It exits at a batch whose checksums differ.
	topic.Append(0, h.At(400, 500))
	awaitNoLagAt(5)
}
