package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	h "kelpie/conformance/harness"
)

// child is a program that takes and gives lines, and is killed with its cluster.
type child struct {
	b       *bench
	command *exec.Cmd
	input   io.WriteCloser
	output  *bufio.Scanner
}

func (b *bench) spawn(program string, args ...string) *child {
	command := exec.Command(program, args...)
	command.Stderr, command.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	input, err := command.StdinPipe()
	h.Must(b, err)
	output, err := command.StdoutPipe()
	h.Must(b, err)
	h.Must(b, command.Start())
	b.Cleanup(func() { _ = command.Process.Kill(); _ = command.Wait() })
	return &child{b, command, input, bufio.NewScanner(output)}
}

func (c *child) send(line string) {
	_, err := fmt.Fprintln(c.input, line)
	h.Must(c.b, err)
}

// until gives the lines that come before the last one.
func (c *child) until(last string) (lines []string) {
	for c.output.Scan() {
		if c.output.Text() == last {
			return lines
		}
		lines = append(lines, c.output.Text())
	}
	c.b.Fatal(c.command, "ended before it printed", last, c.output.Err(), lines)
	return nil
}
