package security

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	h "kelpie/conformance/harness"
)

func TestSessionHasNoEndByDefault(t *testing.T) {
	t.Parallel()
	h.Equal(t, "lifetime", login(t, cluster, "alice").SessionMillis, 0)
}

// KIP-368. The passing of time is the subject here, so the test sleeps.
func TestReauthentication(t *testing.T) {
	t.Parallel()
	const lifetime = 2 * time.Second
	cluster := h.StartCluster(t, h.Options{Configure: withSASL, Props: h.Props{"connections.max.reauth.ms": fmt.Sprint(lifetime.Milliseconds())}})
	setPassword(t, cluster, "SCRAM-SHA-256", "alice", h.PasswordOf("alice"))
	alice := h.Credentials("PLAIN", "alice", h.PasswordOf("alice"))

	t.Run("a session serves no request after its end, unless it is renewed", func(t *testing.T) {
		lapsed, early, late := login(t, cluster, "alice"), login(t, cluster, "alice"), login(t, cluster, "alice")
		h.Equal(t, "lifetime", lapsed.SessionMillis, lifetime.Milliseconds())
		time.Sleep(lifetime * 4 / 5)
		h.Must(t, early.Authenticate(alice, 2))
		h.Equal(t, "the new lifetime", early.SessionMillis, lifetime.Milliseconds())
		time.Sleep(lifetime * 3 / 10)
		h.Equal(t, "served after renewing in time", served(early), true)
		h.Equal(t, "served without renewing", served(lapsed), false)
		h.Must(t, late.Authenticate(alice, 2))
		h.Equal(t, "served after renewing late", served(late), true)
	})

	t.Run("a renewal needs the same user, the same mechanism and the password", func(t *testing.T) {
		conn := login(t, cluster, "alice")
		h.Equal[error](t, "a wrong password", conn.Authenticate(h.Credentials("PLAIN", "alice", "wrong"), 2), kerr.SaslAuthenticationFailed)
		h.Equal(t, "closed after a wrong password", closed(conn), true)

		conn = login(t, cluster, "alice")
		h.Equal[error](t, "another user", conn.Authenticate(h.Credentials("PLAIN", "bob", h.PasswordOf("bob")), 2), kerr.SaslAuthenticationFailed)
		h.Equal(t, "closed after another user", closed(conn), true)

		// Kafka hangs up without an answer here, so no error code is required.
		conn = login(t, cluster, "alice")
		h.Equal(t, "another mechanism fails", conn.Authenticate(h.Credentials("SCRAM-SHA-256", "alice", h.PasswordOf("alice")), 2) != nil, true)
		h.Equal(t, "closed after another mechanism", closed(conn), true)
	})
}
