package harness

import (
	"cmp"
	"os"
	"testing"
)

// IsMixed says whether $MIXED holds a command that starts Kafka, to run beside $BROKER.
func IsMixed() bool { return os.Getenv("MIXED") != "" }

// Mix gives a cluster three separate controllers of $MIXED, and brokers that alternate between that and $BROKER.
// $MIXED_FIRST says which kind the odd ids are: "kelpie", the default, or "kafka". Without $MIXED it changes nothing.
func Mix(options Options) Options {
	if !IsMixed() {
		return options
	}
	kafka, kelpie := os.Getenv("MIXED"), os.Getenv("BROKER")
	switch first := os.Getenv("MIXED_FIRST"); first {
	case "", "kelpie":
		options.Command, options.EvenCommand = kelpie, kafka
	case "kafka":
		options.Command, options.EvenCommand = kafka, kelpie
	default:
		panic("MIXED_FIRST must be kelpie or kafka, not " + first)
	}
	options.Controllers, options.ControllerCommand = 3, kafka
	configure := options.Configure
	options.Configure = func(node *Node) {
		node.UseSmallJVM()
		if configure != nil {
			configure(node)
		}
	}
	return options
}

// SkipIfMixed leaves out a test of the quorum itself, which in a mixed cluster is all Kafka's.
func SkipIfMixed(t testing.TB) {
	t.Helper()
	if IsMixed() {
		t.Skip("the quorum of a mixed cluster is Kafka's")
	}
}

// UseSmallJVM has Kafka start sooner and take less memory, unless the caller's environment has flags of its own.
func (n *Node) UseSmallJVM() {
	n.Env["KAFKA_HEAP_OPTS"] = cmp.Or(os.Getenv("KAFKA_HEAP_OPTS"), "-Xmx512m")
	n.Env["KAFKA_OPTS"] = cmp.Or(os.Getenv("KAFKA_OPTS"), "-XX:TieredStopAtLevel=1")
}
