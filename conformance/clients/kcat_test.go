package clients

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	h "kelpie/conformance/harness"
)

func kcat(t testing.TB, args ...string) *exec.Cmd {
	return program(t, "kcat", append([]string{"-b", address()}, args...)...)
}

func TestKcatReadsBackWhatItWroteInEveryCodec(t *testing.T) {
	var lines strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&lines, "key %d:a value that is worth compressing, number %d\n", i, i)
	}
	for name, codec := range h.Codecs {
		t.Run(name, func(t *testing.T) {
			topic := cluster.NewTopic(t, 1, nil)
			// A long linger makes full batches; librdkafka leaves a batch uncompressed when that is smaller.
			produce := kcat(t, "-P", "-t", topic.Name, "-K:", "-X", "compression.codec="+name, "-X", "linger.ms=200")
			produce.Stdin = strings.NewReader(lines.String())
			succeed(t, produce)
			h.Equal(t, "lines", succeed(t, kcat(t, "-C", "-e", "-t", topic.Name, "-K:")).stdout, lines.String())
			h.Equal(t, "the stored codec", h.Batches(t, topic.Read(0, 0).RecordBatches)[0].Codec(), codec)
		})
	}
}

func TestKcatCreatesATopicByWritingToIt(t *testing.T) {
	produce := kcat(t, "-P", "-t", "made-by-kcat", "-X", "enable.idempotence=true")
	produce.Stdin = strings.NewReader("first\nsecond\n")
	succeed(t, produce)
	h.Equal(t, "lines", succeed(t, kcat(t, "-C", "-e", "-t", "made-by-kcat")).stdout, "first\nsecond\n")
	contains(t, succeed(t, kcat(t, "-L")).stdout, `topic "made-by-kcat" with 1 partitions`, "broker 1 at "+address())
}

func TestKcatLooksUpOffsets(t *testing.T) {
	topic, first := aged(t)
	for name, query := range map[string]struct{ time, offset int64 }{
		"a time before retention": {100, 2},
		"a time inside a batch":   {first + 1, 3},
		"a time after the end":    {first + 2001, -1},
		"earliest":                {h.Earliest, 2},
		"latest":                  {h.Latest, 5},
	} {
		answer := succeed(t, kcat(t, "-Q", "-t", fmt.Sprint(topic.Name, ":0:", query.time))).stdout
		h.Equal(t, name, answer, fmt.Sprintf("%s [0] offset %d\n", topic.Name, query.offset))
	}
}

func TestKcatConsumesFromATime(t *testing.T) {
	topic, first := aged(t)
	consume := kcat(t, "-C", "-e", "-t", topic.Name, "-o", fmt.Sprint("s@", first+1), "-f", "%o %T\n")
	h.Equal(t, "offsets and times", succeed(t, consume).stdout, fmt.Sprintf("3 %d\n4 %d\n", first+1000, first+2000))
}
