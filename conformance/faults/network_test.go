package faults

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	h "kelpie/conformance/harness"
)

// network has each node in a namespace of its own, on a bridge with the test's clients.
type network struct {
	t     *testing.T
	nodes []int32
}

// newNetwork lays the network out, and changes the options so that the nodes start in it.
func newNetwork(t *testing.T, options *h.Options) *network {
	if noNamespaces != nil {
		t.Skip(noNamespaces)
	}
	n := &network{t: t}
	// A bridge that is given no hardware address takes one of its ports', and so changes it as they are added.
	n.ip("link add name switch address %s type bridge", hardwareAddress(clientsHost))
	t.Cleanup(func() { n.ip("link delete switch") })
	n.ip("address add %s/24 dev switch", host(clientsHost))
	n.ip("link set switch up")
	for id := range int32(options.Brokers) {
		n.plugIn(id + 1)
	}
	for _, id := range options.ControllerIDs() {
		if !slices.Contains(n.nodes, id) {
			n.plugIn(id)
		}
	}
	port := 9091
	options.Addr = func(node int32) string { port++; return fmt.Sprint(host(node), ":", port) }
	configure := options.Configure
	options.Configure = func(node *h.Node) {
		if configure != nil {
			configure(node)
		}
		node.Command = fmt.Sprintf("ip netns exec node%d %s", node.ID, node.Command)
	}
	return n
}

func (n *network) plugIn(node int32) {
	n.nodes = append(n.nodes, node)
	n.ip("netns add node%d", node)
	n.t.Cleanup(func() { n.ip("netns delete node%d", node) })
	n.ip("link add name port%d type veth peer name wire address %s netns node%[1]d", node, hardwareAddress(node))
	n.t.Cleanup(func() { n.ip("link delete port%d", node) })
	n.ip("link set port%d master switch up", node)
	n.ip("-netns node%d address add %s/24 dev wire", node, host(node))
	n.ip("-netns node%d link set wire up", node)
	n.ip("-netns node%d link set lo up", node)
}

// allBut gives every other node, broker or controller.
func (n *network) allBut(node int32) []int32 {
	return slices.DeleteFunc(slices.Clone(n.nodes), func(id int32) bool { return id == node })
}

// cut loses every packet between a node and its peers, by having both ends send to a hardware address that nobody has.
// Unlike a route that is taken away, that gives the sender no error.
func (n *network) cut(node int32, peers ...int32) {
	for _, peer := range peers {
		n.deliver(node, peer, nobody)
		n.deliver(peer, node, nobody)
	}
}

// mend undoes cut.
func (n *network) mend(node int32, peers ...int32) {
	for _, peer := range peers {
		n.deliver(node, peer, peer)
		n.deliver(peer, node, node)
	}
}

func (n *network) deliver(from, addressee, receiver int32) {
	n.ip("-netns node%d neighbour replace %s lladdr %s dev wire nud permanent", from, host(addressee), hardwareAddress(receiver))
}

func (n *network) ip(format string, args ...any) {
	n.t.Helper()
	h.Must(n.t, ip(fmt.Sprintf(format, args...)))
}

func ip(args string) error {
	if output, err := exec.Command("ip", strings.Fields(args)...).CombinedOutput(); err != nil {
		return fmt.Errorf("ip %s: %w: %s", args, err, output)
	}
	return nil
}

// Hosts are numbered by their node ids, but for these.
const clientsHost, nobody = 100, 200

func host(number int32) string { return fmt.Sprint("10.0.0.", number) }

func hardwareAddress(number int32) string { return fmt.Sprintf("02:00:00:00:00:%02x", number) }
