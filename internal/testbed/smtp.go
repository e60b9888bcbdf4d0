package testbed

import (
	"net"
	"slices"
	"sync"
	"testing"

	"doorbuster/internal/kit/mailsink"
)

// Mail is a message that an SMTPServer has taken.
type Mail = mailsink.Mail

type smtpMode int

const (
	accepting smtpMode = iota
	refusing
	hanging
	greylisting
	swallowing
	deferring
)

// SMTPServer is a real mail server on loopback that can misbehave.
type SMTPServer struct {
	URL string

	t       testing.TB
	mu      sync.Mutex
	changed *sync.Cond // signalled when the mode changes
	mode    smtpMode
	tries   int
	closeAt int             // the try that is answered with 421
	greyed  map[string]bool // the recipients who have been told to come back
	mails   []Mail
	awaited map[string]int // by recipient, how many mails Await has returned
}

// SMTP starts a mail server that accepts everything.
func SMTP(t testing.TB) *SMTPServer {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	s := &SMTPServer{URL: "smtp://" + listener.Addr().String(), t: t, greyed: map[string]bool{}, awaited: map[string]int{}}
	s.changed = sync.NewCond(&s.mu)
	stop := mailsink.Sink{Greet: s.greet, Recipient: s.recipient, Catch: s.catch}.Serve(listener)
	t.Cleanup(func() {
		s.Accept()
		stop()
	})
	return s
}

// Accept makes the server take every mail.
func (s *SMTPServer) Accept() { s.set(accepting) }

// Refuse makes the server answer every recipient with 550.
func (s *SMTPServer) Refuse() { s.set(refusing) }

// Hang makes the server fall silent until it gets another mode.
func (s *SMTPServer) Hang() { s.set(hanging) }

// Greylist makes the server answer the first try for each recipient with 451.
func (s *SMTPServer) Greylist() { s.set(greylisting) }

// Defer makes the server answer every recipient with 451.
func (s *SMTPServer) Defer() { s.set(deferring) }

// CloseAt makes the server answer its nth recipient with 421, as one does that allows a session only so many mails.
func (s *SMTPServer) CloseAt(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeAt = n
}

// Swallow makes the server take each mail, and not say so until it gets another mode.
func (s *SMTPServer) Swallow() { s.set(swallowing) }

func (s *SMTPServer) set(mode smtpMode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mode = mode
	s.changed.Broadcast()
}

// outwait returns once the server is not in a mode. The caller holds the lock.
func (s *SMTPServer) outwait(mode smtpMode) {
	for s.mode == mode {
		s.changed.Wait()
	}
}

func (s *SMTPServer) greet() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outwait(hanging)
	return nil
}

func (s *SMTPServer) recipient(to string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tries++
	s.outwait(hanging)
	switch {
	case s.tries == s.closeAt:
		return mailsink.Reply(421, "too many mails in this session")
	case s.mode == deferring:
		return mailsink.Reply(451, "your quota is used up")
	case s.mode == refusing:
		return mailsink.Reply(550, "no such mailbox")
	case s.mode == greylisting && !s.greyed[to]:
		s.greyed[to] = true
		return mailsink.Reply(451, "greylisted, come back later")
	}
	return nil
}

func (s *SMTPServer) catch(m Mail) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mails = append(s.mails, m)
	s.outwait(swallowing)
	return nil
}

// Mails returns all that the server has taken, oldest first.
func (s *SMTPServer) Mails() []Mail {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.mails)
}

// Tries returns how many times the server has been given a recipient.
func (s *SMTPServer) Tries() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tries
}

// Await waits for the next mail to a recipient that it has not returned before.
func (s *SMTPServer) Await(to string) (next Mail) {
	s.t.Helper()
	Eventually(s.t, "a mail to "+to, func() bool {
		theirs := slices.DeleteFunc(s.Mails(), func(m Mail) bool { return m.To != to })
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(theirs) <= s.awaited[to] {
			return false
		}
		next = theirs[s.awaited[to]]
		s.awaited[to]++
		return true
	})
	return next
}
