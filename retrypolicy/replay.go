package retrypolicy

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// A replay lends one request body to try after try, without copying it.
type replay struct {
	source io.ReadSeeker
	start  int64

	lock *semaphore.Weighted
	try  int
}

func newReplay(source io.ReadSeeker, start int64) *replay {
	return &replay{source: source, start: start, lock: semaphore.NewWeighted(1)}
}

func (r *replay) replayable() bool {
	s, spooled := r.source.(*spool)
	return !spooled || !s.overflowed.Load()
}

// open rewinds the body for a new try. A transport may still be reading for an earlier one, since Azure
// can refuse an upload before it has all of it; that reader is cut off, or it would steal bytes.
func (r *replay) open(ctx context.Context) (io.ReadSeekCloser, error) {
	if err := r.lock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer r.lock.Release(1)
	r.try++
	_, err := r.source.Seek(r.start, io.SeekStart)
	return loan{r, r.try}, err
}

// A loan is one try's use of the body. Closing it leaves the body open.
type loan struct {
	*replay
	try int
}

var errSuperseded = errors.New("retrypolicy: the request is being sent again")

func borrow[T any](l loan, use func() (T, error)) (result T, err error) {
	_ = l.lock.Acquire(context.Background(), 1) // cannot fail without a deadline
	defer l.lock.Release(1)
	if l.try != l.replay.try {
		return result, errSuperseded
	}
	return use()
}

func (l loan) Read(p []byte) (int, error) {
	return borrow(l, func() (int, error) { return l.source.Read(p) })
}

func (l loan) Seek(offset int64, whence int) (int64, error) {
	return borrow(l, func() (int64, error) { return l.source.Seek(offset, whence) })
}

func (loan) Close() error { return nil }

// maxSpool is the most that is kept of a body that cannot be rewound.
const maxSpool = 4 << 20

// A spool keeps what has been read of a stream, so that it can start again.
type spool struct {
	stream     io.Reader
	kept       []byte
	position   int
	overflowed atomic.Bool
}

func (s *spool) Read(p []byte) (int, error) {
	if s.position < len(s.kept) {
		n := copy(p, s.kept[s.position:])
		s.position += n
		return n, nil
	}
	n, err := s.stream.Read(p)
	if s.position += n; s.position > maxSpool {
		s.kept = nil
		s.overflowed.Store(true)
	} else {
		s.kept = append(s.kept, p[:n]...)
	}
	return n, err
}

func (s *spool) Seek(offset int64, whence int) (int64, error) {
	if offset != 0 || whence != io.SeekStart || s.overflowed.Load() {
		return 0, errors.New("retrypolicy: the request body is a stream of more than 4 MiB, and cannot be sent again")
	}
	s.position = 0
	return 0, nil
}
