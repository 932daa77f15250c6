package main

import (
	"encoding/binary"
	"io"
	"log"
	"net"
	"syscall"
	"time"

	h "kelpie/conformance/harness"
)

// The floor of a delivery is a relay: one thread that waits with epoll, reads each request with one call and writes each
// response with another. A request names the record that it wants, and an answer is the newest record.
const (
	relayMode         = "relay"
	relayRequestBytes = 100 // about those of a Fetch
	relayRecordBytes  = kib + 150
)

// relayFloor is what a live stream gives through the relay.
func relayFloor(b *bench, consumers int, interval time.Duration) (latencies []float64, cpu float64) {
	server, l := startFloorServer(b, relayMode), &live{b: b, interval: interval}
	defer server.stop()
	exchange := func(conn net.Conn, request, response []byte) {
		_, err := conn.Write(request)
		h.Must(b, err)
		_, err = io.ReadFull(conn, response)
		h.Must(b, err)
	}
	// The consumers stop before the producer, which they would otherwise wait for.
	stopConsumers := loop(clients(consumers, func() func() int {
		conn, request, record := server.connect(), make([]byte, relayRequestBytes), make([]byte, relayRecordBytes)
		return func() int {
			exchange(conn, request, record)
			copy(request, record[:8])
			l.arrived(int64(binary.BigEndian.Uint64(record)) - 1)
			return 1
		}
	}), func(int) {})
	conn, record, sent := server.connect(), make([]byte, relayRecordBytes), int64(0)
	l.start([]func() int{func() int {
		sent += l.await(sent)
		binary.BigEndian.PutUint64(record, uint64(sent))
		exchange(conn, record, nil)
		return 1
	}})
	defer l.stop()
	defer stopConsumers()
	time.Sleep(time.Second)
	return l.observeOn(func() time.Duration { return cpuTime(server.Process.Pid) }, func() { time.Sleep(*window) })
}

func serveRelay(addr string) {
	listener := orDie(orDie(net.Listen("tcp", addr)).(*net.TCPListener).File())
	accepting, poller := int(listener.Fd()), orDie(syscall.EpollCreate1(0))
	watch := func(fd int) {
		orDie(0, syscall.EpollCtl(poller, syscall.EPOLL_CTL_ADD, fd, &syscall.EpollEvent{Events: syscall.EPOLLIN, Fd: int32(fd)}))
	}
	watch(accepting)
	events, input, record := make([]syscall.EpollEvent, 1024), make([]byte, relayRecordBytes), make([]byte, relayRecordBytes)
	defer listener.Close()
	var waiting []int
	for {
		ready, _ := syscall.EpollWait(poller, events, -1)
		for _, event := range events[:max(ready, 0)] {
			fd := int(event.Fd)
			if fd == accepting {
				client, _, err := syscall.Accept(accepting)
				orDie(0, syscall.SetsockoptInt(orDie(client, err), syscall.IPPROTO_TCP, syscall.TCP_NODELAY, 1))
				watch(client)
				continue
			}
			switch size := orDie(syscall.Read(fd, input)); {
			case size == relayRecordBytes:
				copy(record, input)
				for _, consumer := range waiting {
					orDie(syscall.Write(consumer, record))
				}
				waiting = waiting[:0]
			case size != relayRequestBytes:
				log.Fatal("the relay read ", size, " bytes")
			case binary.BigEndian.Uint64(input) < binary.BigEndian.Uint64(record):
				orDie(syscall.Write(fd, record))
			default:
				waiting = append(waiting, fd)
			}
		}
	}
}

func orDie[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
