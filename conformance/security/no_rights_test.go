package security

import (
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// subject is what a request is about: a topic, a group and a transaction, which all exist or all do not.
type subject struct {
	*h.Topic
	group, transaction string
	producerID         int64
	producerEpoch      int16
}

// answer is the outline of a response, from a version on. It is the same whether or not the subject exists,
// unless ifMissing says otherwise.
type answer struct {
	since           int16
	want, ifMissing string
}

// attempt is a request that serves for every version, and its answers in the order of their versions.
type attempt struct {
	request func(subject) kmsg.Request
	answers []answer
}

func always(want string) []answer { return []answer{{want: want}} }

// What an answer may tell anyone: where the brokers are.
var public = []string{"Brokers", "ClusterID", "ControllerID"}

// Kafka words some refusals with a dump of the connection and the request, which differs each time.
var requestDump = regexp.MustCompile(`Request\(processor=.*? (needs|is not authorized)`)

// send gives the outline of the response with and without its messages, and with the subject's names made general.
func (s subject) send(t *testing.T, a attempt, version int16) (bare, worded string) {
	t.Helper()
	request := a.request(s)
	request.SetVersion(version)
	response := h.Call[kmsg.Response](t, s.Conn, request)
	general := strings.NewReplacer(s.Name, "topic", fmt.Sprintf("%x", s.ID), "id", s.group, "group", s.transaction, "txn")
	bare, worded = outline(response, append(public, "ErrorMessage")...), outline(response, public...)
	return general.Replace(bare), general.Replace(requestDump.ReplaceAllString(worded, ""))
}

func (a attempt) check(t *testing.T, version int16, existing, missing subject) {
	t.Helper()
	var expected *answer
	for _, answer := range a.answers {
		if answer.since <= version {
			expected = &answer
		}
	}
	if expected == nil {
		return
	}
	what := fmt.Sprint("v", version)
	got, worded := existing.send(t, a, version)
	h.Equal(t, what, got, expected.want)
	gotIfMissing, wordedIfMissing := missing.send(t, a, version)
	if expected.ifMissing == "" {
		h.Equal(t, what+", where nothing exists", wordedIfMissing, worded)
	} else {
		h.Equal(t, what+", where nothing exists", gotIfMissing, expected.ifMissing)
	}
}

// The node is the test's own, because other tests give rights to every user.
func TestUserWithoutRightsLearnsNothingAndChangesNothing(t *testing.T) {
	t.Parallel()
	cluster := h.StartCluster(t, options)
	topic := filled(t, cluster)
	group, producer := topic.NewGroup(), cluster.NewTxnProducer(t, h.TxnV1)
	group.Join()
	group.Commit(1)
	producer.Append(topic, 0, h.At(200))
	rule, limit := allow("bob", read, onTopic, topic.Name), quota{entity{"user": topic.Name}, "consumer_byte_rate", 1000}
	cluster.Grant(t, rule)
	limit.apply(t, cluster)
	setPassword(t, cluster, "SCRAM-SHA-256", topic.Name, "secret")

	absent := &h.Topic{T: t, Cluster: cluster, Name: unique("t"), ID: [16]byte{1, 2, 3}}
	for _, api := range h.Call[*kmsg.ApiVersionsResponse](t, topic.Conn, &kmsg.ApiVersionsRequest{}).ApiKeys {
		attempts, known := withoutRights[kmsg.Key(api.ApiKey)]
		if !known && h.IsKafka() {
			continue
		} else if api.ApiKey == h.FindCandidatesKey {
			refusal := over(login(t, cluster, "alice"), topic).Candidates(0, math.MaxInt64)
			h.Equal(t, "FindCandidates", *refusal, h.FindCandidatesResponse{ErrorCode: kerr.TopicAuthorizationFailed.Code})
			continue
		}
		t.Run(kmsg.NameForKey(api.ApiKey), func(t *testing.T) {
			if !known {
				t.Fatal("API", api.ApiKey, "is advertised, and has no row in withoutRights")
			}
			conn := login(t, cluster, "alice")
			existing := subject{over(conn, topic), group.Name, producer.Name, producer.ID, producer.Epoch}
			missing := subject{over(conn, absent), unique("g"), unique("x"), producer.ID + 1, 0}
			for version := api.MinVersion; version <= min(api.MaxVersion, kmsg.RequestForKey(api.ApiKey).MaxVersion()); version++ {
				for _, attempt := range attempts {
					attempt.check(t, version, existing, missing)
				}
			}
		})
	}

	h.Equal(t, "the records", h.Offsets(t, topic.Read(0, 0).RecordBatches), []int64{0, 1})
	h.Equal(t, "the partitions", len(metadata(topic).Topics[0].Partitions), 1)
	h.Equal(t, "the missing topic's partitions", len(metadata(over(topic.Conn, absent)).Topics[0].Partitions), 0)
	h.Equal(t, "the committed offset", group.Offsets(1), []int64{1})
	h.Equal(t, "the group", group.Listing().GroupState, "Stable")
	h.Equal(t, "the transaction", producer.Describe().State, "Ongoing")
	h.Equal(t, "the rule is in force", h.InForce(t, topic.Conn, rule), true)
	h.Equal(t, "the quota", limit.described(t, topic.Conn), limit.value)
	h.Equal(t, "the password works", canLogIn(t, cluster, "SCRAM-SHA-256", topic.Name, "secret"), true)
}

func (s subject) controllerPort() uint16 {
	return netip.MustParseAddrPort(s.Cluster.Node(1).ListenerAddr("CONTROLLER")).Port()
}
