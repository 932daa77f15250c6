package security

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// Each quota is tight where the one before was generous, or the other way round, so each must be seen to take over.
// The node is the test's own, because defaults reach every client.
func TestTheMostSpecificQuotaApplies(t *testing.T) {
	t.Parallel()
	cluster := h.StartCluster(t, h.Options{Configure: withSASL})
	request := cluster.NewTopic(t, 1, nil).ProduceRequest(0, ofSize(20000).Bytes())
	throttled := func(user, client string) bool {
		conn := login(t, cluster, user)
		defer conn.Close()
		conn.ClientID = client
		return throttleOf(h.Call[kmsg.Response](t, conn, request)) > 0
	}
	rising := []entity{
		{"client-id": ""},
		{"client-id": "app"},
		{"user": ""},
		{"user": "", "client-id": ""},
		{"user": "", "client-id": "app"},
		{"user": "alice"},
		{"user": "alice", "client-id": ""},
		{"user": "alice", "client-id": "app"},
	}
	rates := []float64{1000, 1e9}
	for i, whom := range rising {
		quota{whom, "producer_byte_rate", rates[i%2]}.apply(t, cluster)
		h.Eventually(t, fmt.Sprint(whom, " applies"), func() bool { return throttled("alice", "app") == (i%2 == 0) })
	}
	h.Equal(t, "the user's other client is throttled", throttled("alice", "other"), true)
	h.Equal(t, "another user's client of that name is throttled", throttled("bob", "app"), true)
	h.Equal(t, "another user's other client is throttled", throttled("bob", "other"), false)
	for i := len(rising) - 1; i > 0; i-- {
		quota{rising[i], "producer_byte_rate", 0}.apply(t, cluster)
		h.Eventually(t, fmt.Sprint(rising[i-1], " applies again"), func() bool { return throttled("alice", "app") == (i%2 == 1) })
	}
}
