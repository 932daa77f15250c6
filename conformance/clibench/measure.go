package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	h "kelpie/conformance/harness"
)

// bench is the broker. It stands in for a test, so that the harness's fixtures can be used.
type bench struct {
	testing.TB
	cluster  *h.Cluster
	cleanups []func()
	shop     *shop
	history  *history
}

func (b *bench) Helper() {}

func (b *bench) Cleanup(cleanup func()) { b.cleanups = append(b.cleanups, cleanup) }

func (b *bench) Errorf(format string, args ...any) { b.Fatal(fmt.Sprintf(format, args...)) }

func (b *bench) Fatal(args ...any) {
	fmt.Fprintln(os.Stderr, args...)
	b.close()
	os.Exit(2)
}

func (b *bench) close() {
	for _, cleanup := range slices.Backward(b.cleanups) {
		cleanup()
	}
}

func (b *bench) address() string { return b.cluster.Node(1).Addr }

// cost is a command's time in each round, and its largest resident size. Linux starts a child's peak at its parent's, so no
// command shows as smaller than this program.
type cost struct {
	seconds []float64
	peakMiB float64
}

// measure runs a command several times. Each time, check reads all its output from a pipe.
func (b *bench) measure(check func(io.Reader), program string, args ...string) cost {
	var seconds []float64
	var peakKiB int64
	for range 1 + *rounds {
		var notes bytes.Buffer
		command := exec.Command(program, args...)
		command.Stderr = &notes
		output, err := command.StdoutPipe()
		h.Must(b, err)
		started := time.Now()
		h.Must(b, command.Start())
		check(output)
		if err := command.Wait(); err != nil {
			b.Fatal(command, err, &notes)
		}
		seconds = append(seconds, time.Since(started).Seconds())
		peakKiB = max(peakKiB, command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	}
	return cost{seconds[1:], float64(peakKiB) / 1024}
}

// speedUps compares each round of one command with the same round of another.
func speedUps(theirs, ours cost) (ratios []float64) {
	for round, seconds := range theirs.seconds {
		ratios = append(ratios, seconds/ours.seconds[round])
	}
	return ratios
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// counting checks that exactly so many parts of the output match a pattern.
func (b *bench) counting(want int, pattern string) func(io.Reader) {
	return func(output io.Reader) {
		text, err := io.ReadAll(output)
		h.Must(b, err)
		h.Equal(b, "matches of "+pattern, len(regexp.MustCompile(pattern).FindAll(text, -1)), want)
	}
}
