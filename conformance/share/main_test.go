// Share groups (KIP-932): membership, delivery, offsets, dead letters and failover.
package share

import (
	"testing"

	h "kelpie/conformance/harness"
)

var cluster *h.Cluster

// Kafka's defaults would only make the tests slower.
var props = h.Props{
	"group.share.heartbeat.interval.ms":       "500",
	"group.share.min.heartbeat.interval.ms":   "500",
	"group.share.min.record.lock.duration.ms": "1000",
}

func TestMain(m *testing.M) { h.Main(m, h.Options{Props: props}, &cluster) }
