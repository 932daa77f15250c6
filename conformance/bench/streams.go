package main

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// stream is one producer's traffic: bursts at random moments. It depends on its seed alone, so both brokers get the same.
type stream struct {
	fleet         fleet
	perSecond     float64 // bursts
	records       int     // in each
	transactional bool
	address       func(*stream) message // makes a message, less its value
	random        *rand.Rand
}

// dayStreams share no partition, so that the order of each one's records is known.
func dayStreams(java, librdkafka fleet) []*stream {
	event := func(s *stream) message {
		return message{topic: eventTopic(s.skewed(eventTopics)), partition: s.skewed(dayPartitions), key: s.key("user", 1e6)}
	}
	profile := func(s *stream) message {
		partition := s.skewed(dayPartitions)
		return message{topic: profiles, partition: partition, key: s.key(fmt.Sprint("user-", partition), 2)}
	}
	payment := func(parity int) func(*stream) message {
		return func(s *stream) message {
			return message{topic: payments, partition: 2*s.skewed(dayPartitions/2) + parity, key: s.key("order", 1e9)}
		}
	}
	streams := []*stream{
		{fleet: java, perSecond: 4, records: 100, address: event},
		{fleet: librdkafka, perSecond: 2, records: 3, address: profile},
		{fleet: java, perSecond: 0.5, records: 3, address: payment(0), transactional: true},
		{fleet: librdkafka, perSecond: 0.5, records: 3, address: payment(1), transactional: true},
	}
	for i, s := range streams {
		s.random = rand.New(rand.NewPCG(1, uint64(i)))
	}
	return streams
}

func eventTopic(rank int) string { return fmt.Sprint("events-", rank) }

// gap is the time from one burst to the next.
func (s *stream) gap() time.Duration {
	return time.Duration(s.random.ExpFloat64() / (s.perSecond * *pace) * float64(time.Second))
}

// next gives a burst, and the order with which a fleet sends it. One transaction in ten is aborted.
func (s *stream) next() (order string, messages []message) {
	for range s.records {
		m := s.address(s)
		m.value = eventValue(s.random)
		messages = append(messages, m)
	}
	switch {
	case !s.transactional:
		return "produce", messages
	case s.random.IntN(10) == 0:
		return "abort", messages
	default:
		return "commit", messages
	}
}

// skewed picks a number below count by Zipf's law. Of 100, the first comes up 23% of the time, and the last 0.15%.
func (s *stream) skewed(count int) int {
	return int(rand.NewZipf(s.random, 1.1, 1, uint64(count-1)).Uint64())
}

func (s *stream) key(prefix string, distinct int) string {
	return fmt.Sprint(prefix, "-", s.random.IntN(distinct))
}

// eventValue is about 500 bytes of JSON.
func eventValue(random *rand.Rand) string {
	value := fmt.Appendf(nil, `{"id":%d,"items":[`, random.Int64())
	for len(value) < 470 {
		value = fmt.Appendf(value, `{"article":%d,"cents":%d},`, random.Int64N(1e12), random.IntN(1e5))
	}
	return string(value[:len(value)-1]) + "]}"
}
