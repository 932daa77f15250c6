package security

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

func TestDescribeUserScramCredentialsAnswersForEachUser(t *testing.T) {
	t.Parallel()
	user, missing, admin := userFor(t, "SCRAM-SHA-256"), unique("u"), cluster.Node(1).Connect(t)
	h.Code(t, "a second credential", h.Upsert(t, admin, h.NewScramCredential("SCRAM-SHA-512", user, "other", 8192)), nil)
	h.Eventually(t, "it works", func() bool { return canLogIn(t, cluster, "SCRAM-SHA-512", user, "other") })
	ask := func(names ...string) map[string]string {
		request, results := &kmsg.DescribeUserSCRAMCredentialsRequest{}, map[string]string{}
		for _, name := range names {
			request.Users = append(request.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: name})
		}
		response := h.Call[*kmsg.DescribeUserSCRAMCredentialsResponse](t, admin, request)
		h.Code(t, "the request", response.ErrorCode, nil)
		for _, result := range response.Results {
			slices.SortFunc(result.CredentialInfos, func(a, b kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo) int {
				return int(a.Mechanism - b.Mechanism)
			})
			results[result.User] += outline(result, "User", "ErrorMessage")
		}
		return results
	}
	const both = "CredentialInfos[Mechanism=1 Iterations=4096, Mechanism=2 Iterations=8192]"
	h.Equal(t, "by name", ask(user, missing), map[string]string{user: both, missing: "RESOURCE_NOT_FOUND"})
	h.Equal(t, "named twice", ask(user, user), map[string]string{user: "DUPLICATE_RESOURCE"})
	h.Equal(t, "among all users", ask()[user], both)
}

func TestSenselessScramChangeIsRefused(t *testing.T) {
	t.Parallel()
	user, admin := unique("u"), cluster.Node(1).Connect(t)
	good := h.NewScramCredential("SCRAM-SHA-256", user, "secret", 4096)
	nameless, unknown, slow := good, good, good
	nameless.Name, unknown.Mechanism, slow.Iterations = "", 3, 16385
	h.Code(t, "no name", h.Upsert(t, admin, nameless), kerr.UnacceptableCredential)
	h.Code(t, "an unknown mechanism", h.Upsert(t, admin, unknown), kerr.UnsupportedSaslMechanism)
	h.Code(t, "too many iterations", h.Upsert(t, admin, slow), kerr.UnacceptableCredential)
	for want, request := range map[string]*kmsg.AlterUserSCRAMCredentialsRequest{
		"DUPLICATE_RESOURCE": {Upsertions: []h.ScramCredential{good, good}},
		"RESOURCE_NOT_FOUND": {Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: user, Mechanism: 2}}},
	} {
		h.Equal(t, "the results", outline(h.Call[kmsg.Response](t, admin, request), "ErrorMessage"), "Results[User="+user+" "+want+"]")
	}
}
