package harness

import (
	"cmp"
	"strings"
)

// AddListener gives a node one more listener, with settings that apply to it alone.
func (n *Node) AddListener(name, protocol string, settings ...Props) {
	const protocols = "listener.security.protocol.map"
	n.Props["listeners"] += "," + name + "://" + FreeAddr()
	n.Props[protocols] = cmp.Or(n.Props[protocols], "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT") + "," + name + ":" + protocol
	n.ConfigureListener(name, settings...)
}

// ConfigureListener adds settings that apply to one listener alone.
func (n *Node) ConfigureListener(name string, settings ...Props) {
	for _, props := range settings {
		for key, value := range props {
			n.Props["listener.name."+strings.ToLower(name)+"."+key] = value
		}
	}
}

// ListenerAddr is where the named listener listens.
func (n *Node) ListenerAddr(name string) string {
	for listener := range strings.SplitSeq(n.Props["listeners"], ",") {
		if addr, found := strings.CutPrefix(listener, name+"://"); found {
			return addr
		}
	}
	panic("no listener " + name)
}
