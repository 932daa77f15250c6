package clients

import (
	"encoding/json"
	"fmt"
	"testing"

	h "kelpie/conformance/harness"
)

func TestKafkaPythonWritesReadsAndLooksUpOffsets(t *testing.T) {
	topic, first := aged(t)
	last := first + 3000
	const beforeRetention = "100"
	script := program(t, python, "kafka_python.py", address(), topic.Name,
		fmt.Sprint(last), beforeRetention, fmt.Sprint(first+1), fmt.Sprint(last), fmt.Sprint(last+1))
	var report struct {
		Written, Beginning, End int64
		Found                   [][]int64
		Read                    []int64
	}
	h.Must(t, json.Unmarshal([]byte(succeed(t, script).stdout), &report))
	h.Equal(t, "the written record's offset", report.Written, 5)
	h.Equal(t, "beginning_offsets", report.Beginning, 2)
	h.Equal(t, "end_offsets", report.End, 6)
	h.Equal(t, "offsets_for_times", report.Found, [][]int64{{2, first}, {3, first + 1000}, {5, last}, nil})
	h.Equal(t, "the offsets read", report.Read, []int64{2, 3, 4, 5})
}
