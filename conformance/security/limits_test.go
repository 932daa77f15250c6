package security

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// dialFrom reaches the SASL listener from another loopback address.
func dialFrom(t *testing.T, cluster *h.Cluster, source string) *h.Conn {
	t.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(source)}}
	conn, err := dialer.Dial("tcp", cluster.Node(1).ListenerAddr("SASL_PLAINTEXT"))
	h.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return &h.Conn{Conn: conn}
}

func greeted(conn *h.Conn) bool {
	_, err := conn.Call(&kmsg.ApiVersionsRequest{})
	return err == nil
}

// The subtests take turns, since each counts the node's connections.
func TestLimits(t *testing.T) {
	t.Parallel()
	const most, loginBytes = 20, 1024
	cluster := h.StartCluster(t, h.Options{Configure: withSASL, Props: h.Props{
		"max.connections":                  fmt.Sprint(most),
		"max.connections.per.ip":           "2",
		"max.connections.per.ip.overrides": "127.0.0.1:100,127.0.0.3:4,127.0.0.4:0",
		"sasl.server.max.receive.size":     fmt.Sprint(loginBytes),
	}})
	login(t, cluster, "alice").Close()

	for source, limit := range map[string]int{"127.0.0.2": 2, "127.0.0.3": 4, "127.0.0.4": 0} {
		t.Run(fmt.Sprint(source, " has ", limit, " connections, and one more is closed"), func(t *testing.T) {
			var last *h.Conn
			for range limit {
				last = dialFrom(t, cluster, source)
				h.Equal(t, "served within the limit", greeted(last), true)
			}
			h.Equal(t, "closed beyond it", closed(dialFrom(t, cluster, source)), true)
			if last != nil {
				last.Close()
				h.Eventually(t, "its place is free", func() bool { return greeted(dialFrom(t, cluster, source)) })
			}
		})
	}

	// The node's connections to itself may count, so only half the places are sure to be free.
	t.Run("a connection beyond the node's limit waits for a place", func(t *testing.T) {
		var others []*h.Conn
		for i := range most {
			others = append(others, dial(t, cluster, "SASL_PLAINTEXT"))
			if i < most/2 {
				h.Equal(t, "served within the limit", greeted(others[i]), true)
			}
		}
		waiting, request := dial(t, cluster, "SASL_PLAINTEXT"), &kmsg.ApiVersionsRequest{}
		h.Must(t, waiting.Send(request))
		_ = waiting.SetReadDeadline(time.Now().Add(500 * time.Millisecond))
		_, err := waiting.Read(make([]byte, 1))
		h.Equal(t, "neither answered nor closed", errors.Is(err, os.ErrDeadlineExceeded), true)
		for _, conn := range others {
			conn.Close()
		}
		_, err = waiting.Receive(request)
		h.Must(t, err)
	})

	t.Run("a large request is read only after the login", func(t *testing.T) {
		attempt := func(bytes int) error {
			return dial(t, cluster, "SASL_PLAINTEXT").Authenticate(h.Credentials("PLAIN", "alice", strings.Repeat("x", bytes)), 2)
		}
		h.Equal[error](t, "a long password", attempt(loginBytes/2), kerr.SaslAuthenticationFailed)
		err := attempt(loginBytes)
		h.Equal(t, fmt.Sprint("too long a password gets no answer: ", err), err != nil && !errors.As(err, new(*kerr.Error)), true)

		conn := dial(t, cluster, "SASL_PLAINTEXT")
		_, err = conn.Write([]byte{0, 1, 0, 0})
		h.Must(t, err)
		h.Equal(t, "closed at the size alone", closed(conn), true)
		as("alice", cluster.NewTopic(t, 1, nil)).Append(0, ofSize(100*loginBytes))
	})
}

func TestIdleConnectionAndOversizedRequestAreClosed(t *testing.T) {
	t.Parallel()
	const idle, requestBytes = 2 * time.Second, 100_000
	cluster := h.StartCluster(t, h.Options{Configure: withSASL, Props: h.Props{
		"connections.max.idle.ms":  fmt.Sprint(idle.Milliseconds()),
		"socket.request.max.bytes": fmt.Sprint(requestBytes),
	}})
	topic := cluster.NewTopic(t, 1, nil)
	topic.Append(0, ofSize(requestBytes*9/10))
	_, err := topic.Conn.Call(topic.ProduceRequest(0, ofSize(requestBytes).Bytes()))
	h.Equal(t, "an oversized request is answered", err == nil, false)
	h.Equal(t, "log end", topic.On(1).Ask(h.Latest).Offset, 1)

	silent, quiet, busy := dial(t, cluster, "SASL_PLAINTEXT"), login(t, cluster, "alice"), login(t, cluster, "alice")
	for range 6 {
		time.Sleep(idle / 4)
		h.Equal(t, "a connection in use is served", served(busy), true)
	}
	h.Equal(t, "closed without a login", closed(silent), true)
	h.Equal(t, "closed after a login", closed(quiet), true)
}
