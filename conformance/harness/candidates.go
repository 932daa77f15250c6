package harness

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// FindCandidatesKey is the key of Kelpie's own request for where to read.
const FindCandidatesKey = 19350

// FindCandidatesRequest asks which of a partition's offsets may hold records with From <= timestamp < Until.
type FindCandidatesRequest struct {
	findCandidates
	TopicID     [16]byte
	Partition   int32
	From, Until int64
}

// FindCandidatesResponse is the answer for that one partition.
type FindCandidatesResponse struct {
	findCandidates
	ErrorCode  int16
	End        int64
	Candidates []Candidate
}

// Candidate is a range of offsets, and about how large it is.
type Candidate struct{ Start, End, Bytes int64 }

type findCandidates struct{}

func (findCandidates) Key() int16        { return FindCandidatesKey }
func (findCandidates) MaxVersion() int16 { return 0 }
func (findCandidates) GetVersion() int16 { return 0 }
func (findCandidates) SetVersion(int16)  {}
func (findCandidates) IsFlexible() bool  { return false }

func (*FindCandidatesRequest) ResponseKind() kmsg.Response { return new(FindCandidatesResponse) }
func (*FindCandidatesRequest) ReadFrom([]byte) error       { panic("only a broker reads it") }
func (*FindCandidatesResponse) RequestKind() kmsg.Request  { return new(FindCandidatesRequest) }
func (*FindCandidatesResponse) AppendTo([]byte) []byte     { panic("only a broker writes it") }

func (r *FindCandidatesRequest) AppendTo(out []byte) []byte {
	const noKeys, noTraits, noGap, anyEpoch = 0, 0, 0, -1
	out = kbin.AppendInt64(kbin.AppendInt64(out, r.From), r.Until)
	out = kbin.AppendInt32(kbin.AppendInt8(kbin.AppendArrayLen(out, noKeys), noTraits), noGap)
	out = kbin.AppendInt32(kbin.AppendInt32(kbin.AppendUuid(kbin.AppendArrayLen(out, 1), r.TopicID), r.Partition), anyEpoch)
	return kbin.AppendInt64(kbin.AppendInt64(out, 0), 1<<63-1)
}

func (r *FindCandidatesResponse) ReadFrom(body []byte) error {
	in := kbin.Reader{Src: body}
	_, _ = in.Int32(), in.ArrayLen() // The throttle time, and the one partition.
	r.ErrorCode, r.End, _ = in.Int16(), in.Int64(), in.Bool()
	for range in.ArrayLen() {
		r.Candidates = append(r.Candidates, Candidate{in.Int64(), in.Int64(), in.Int64()})
	}
	return in.Complete()
}

// Candidates asks where the first partition may have records between two times.
func (p *Topic) Candidates(from, until int64) *FindCandidatesResponse {
	p.T.Helper()
	return Call[*FindCandidatesResponse](p.T, p.Conn, &FindCandidatesRequest{TopicID: p.ID, From: from, Until: until})
}
