package ecosystem

import (
	"flag"
	"maps"
	"slices"
	"testing"
)

var only = flag.String("only", "", "of a library's tests, run those with this in their names")

type outcome string

const (
	passed  outcome = "passed"
	failed  outcome = "failed"
	skipped outcome = "skipped"
)

// result is how one of a library's tests ended, and what it printed.
type result struct {
	outcome outcome
	output  string
}

// exception lets one test end otherwise than by passing.
type exception struct {
	outcome outcome
	reason  string
}

// judge fails for each test that did not pass, unless an exception allows its outcome, and logs the counts.
func judge(t *testing.T, results map[string]result, exceptions map[string]exception) {
	t.Helper()
	counts := map[outcome]int{}
	for _, name := range slices.Sorted(maps.Keys(results)) {
		result := results[name]
		counts[result.outcome]++
		if allowed := exceptions[name]; result.outcome == allowed.outcome {
			t.Logf("%s %s: %s", name, result.outcome, allowed.reason)
		} else if result.outcome != passed {
			t.Errorf("%s %s:\n%s", name, result.outcome, tail(result.output))
		}
	}
	t.Logf("%d passed, %d failed, %d skipped", counts[passed], counts[failed], counts[skipped])
	if counts[passed] == 0 {
		t.Error("no test passed")
	}
}
