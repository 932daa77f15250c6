package clients

import (
	"cmp"
	"os/exec"
	"slices"
)

// library is a client library behind its driver; see drivers/README.md.
type library struct {
	name   string
	driver []string
	lacks  []string // codecs and features, as docs/compatibility.md states them
}

// The features that a library may lack.
const (
	transactions = "transactions"
	kip848       = "KIP-848"
)

var libraries = []library{
	{"java", java("Driver"), nil},
	{"confluent-kafka", []string{python, "drivers/python/with_confluent.py"}, nil},
	{"kafka-python-3", []string{python, "drivers/python/with_kafka_python.py"}, []string{kip848}},
	{"kafka-python-2.0", []string{"env", "PYTHONPATH=drivers/.built/kafka-python-2", python, "drivers/python/with_kafka_python.py"},
		[]string{transactions, kip848}},
	{"aiokafka", []string{python, "drivers/python/with_aiokafka.py"}, []string{kip848}},
	{"franz-go", []string{"drivers/.built/go-driver", "franz-go"}, nil},
	{"sarama", []string{"drivers/.built/go-driver", "sarama"}, []string{kip848}},
	{"kafka-go", []string{"drivers/.built/go-driver", "kafka-go"}, []string{transactions, kip848}},
	{"kafkajs", []string{"node", "drivers/node/driver.js"}, []string{"snappy", "lz4", "zstd", kip848}},
}

// java gives the command that runs a class of drivers/java.
func java(class string) []string {
	return slices.Concat([]string{"java"}, shortLivedJVM, []string{
		"-Dlog4j2.configurationFile=../../reference/log4j2.properties", "-cp", "drivers/.built/classes:drivers/.built/jars/*", class,
	})
}

func (l library) has(feature string) bool { return !slices.Contains(l.lacks, feature) }

// with gives the library with variables, each as NAME=VALUE, in its driver's environment.
func (l library) with(variables ...string) library {
	l.driver = slices.Concat([]string{"env"}, variables, l.driver)
	return l
}

// command prepares a driver's command on a topic.
func (l library) command(log *ledger, name string, args ...string) *exec.Cmd {
	line := slices.Concat(l.driver, []string{name, cmp.Or(log.address, log.Cluster.Node(1).Addr), log.Name}, args)
	return program(log.T, line[0], line[1:]...)
}
