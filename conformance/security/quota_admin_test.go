package security

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

func TestDescribeClientQuotasSelectsByComponents(t *testing.T) {
	t.Parallel()
	user, client, admin := unique("u"), unique("c"), cluster.Node(1).Connect(t)
	const ofUser, ofPair, ofUsersDefault, ofClient = 1000, 2000, 3000, 4000
	for value, whom := range map[float64]entity{
		ofUser: {"user": user}, ofPair: {"user": user, "client-id": client}, ofUsersDefault: {"user": user, "client-id": ""}, ofClient: {"client-id": client},
	} {
		quota{whom, "producer_byte_rate", value}.apply(t, cluster)
	}
	byUser, anyClient := matching("user", user), component{EntityType: "client-id", MatchType: kmsg.QuotasMatchTypeAny}
	for why, c := range map[string]struct {
		components []component
		strict     bool
		want       []float64
	}{
		"a user":                        {[]component{byUser}, false, []float64{ofUser, ofPair, ofUsersDefault}},
		"a user, strictly":              {[]component{byUser}, true, []float64{ofUser}},
		"a client":                      {[]component{matching("client-id", client)}, false, []float64{ofPair, ofClient}},
		"a user and the default client": {[]component{byUser, matching("client-id", "")}, true, []float64{ofUsersDefault}},
		"a user and any client":         {[]component{byUser, anyClient}, true, []float64{ofPair, ofUsersDefault}},
		"an unknown user":               {[]component{matching("user", unique("u"))}, false, nil},
	} {
		response := h.Call[*kmsg.DescribeClientQuotasResponse](t, admin, &kmsg.DescribeClientQuotasRequest{Version: 1, Components: c.components, Strict: c.strict})
		h.Code(t, why, response.ErrorCode, nil)
		var values []float64
		for _, entry := range response.Entries {
			values = append(values, entry.Values[0].Value)
		}
		h.Equal(t, why, slices.Sorted(slices.Values(values)), c.want)
	}
}

func TestSenselessQuotaFilterIsRefused(t *testing.T) {
	t.Parallel()
	admin := cluster.Node(1).Connect(t)
	for why, c := range map[string]struct {
		components []component
		want       *kerr.Error
	}{
		"an unknown entity type":    {[]component{matching("herd", "a")}, kerr.UnsupportedVersion},
		"an empty entity type":      {[]component{matching("", "a")}, kerr.InvalidRequest},
		"one type twice":            {[]component{matching("user", "a"), matching("user", "b")}, kerr.InvalidRequest},
		"an address and a user":     {[]component{matching("ip", "127.0.0.1"), matching("user", "a")}, kerr.InvalidRequest},
		"an exact match of nothing": {[]component{{EntityType: "user", MatchType: kmsg.QuotasMatchTypeExact}}, kerr.InvalidRequest},
		"a default with a name":     {[]component{{EntityType: "user", MatchType: kmsg.QuotasMatchTypeDefault, Match: new("a")}}, kerr.InvalidRequest},
	} {
		request := &kmsg.DescribeClientQuotasRequest{Version: 1, Components: c.components}
		h.Code(t, why, h.Call[*kmsg.DescribeClientQuotasResponse](t, admin, request).ErrorCode, c.want)
	}
}
