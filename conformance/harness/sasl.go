package harness

import (
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"fmt"
	"hash"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// The classes that a JAAS setting names.
const (
	PlainModule = "org.apache.kafka.common.security.plain.PlainLoginModule"
	ScramModule = "org.apache.kafka.common.security.scram.ScramLoginModule"
	OAuthModule = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
)

// PasswordOf is the password of a user whom PlainUsers names.
func PasswordOf(user string) string { return user + "-secret" }

// PlainUsers are a listener's settings for PLAIN. Between brokers, a node logs in as the first user.
func PlainUsers(users ...string) Props {
	jaas := fmt.Sprintf("%s required username=%q password=%q", PlainModule, users[0], PasswordOf(users[0]))
	for _, user := range users {
		jaas += fmt.Sprintf(" user_%s=%q", user, PasswordOf(user))
	}
	return Props{"plain.sasl.jaas.config": jaas + ";"}
}

// ScramLogins are a listener's settings for both kinds of SCRAM.
var ScramLogins = Props{
	"scram-sha-256.sasl.jaas.config": ScramModule + " required;",
	"scram-sha-512.sasl.jaas.config": ScramModule + " required;",
}

// Mechanisms is the setting that enables them.
func Mechanisms(list string) Props { return Props{"sasl.enabled.mechanisms": list} }

// Credentials is the client's side of PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.
func Credentials(mechanism, user, password string) sasl.Mechanism {
	switch mechanism {
	case "SCRAM-SHA-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism()
	}
	return plain.Auth{User: user, Pass: password}.AsMechanism()
}

// BareTokens stands for a version of SaslAuthenticate: after SaslHandshake v0, tokens have a size but no header.
const BareTokens = -1

// Authenticate runs the whole exchange, at a version of SaslAuthenticate. Under SCRAM it also verifies the broker's
// signature.
func (c *Conn) Authenticate(mechanism sasl.Mechanism, version int16) error {
	response, err := c.Call(&kmsg.SASLHandshakeRequest{Version: min(version+1, 1), Mechanism: mechanism.Name()})
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(response.(*kmsg.SASLHandshakeResponse).ErrorCode); err != nil {
		return err
	}
	session, token, err := mechanism.Authenticate(context.Background(), "")
	for done := false; err == nil && !done; {
		if token, err = c.ExchangeToken(token, version); err == nil {
			done, token, err = session.Challenge(token)
		}
	}
	return err
}

// ExchangeToken is one round of Authenticate.
func (c *Conn) ExchangeToken(token []byte, version int16) ([]byte, error) {
	if version == BareTokens {
		if _, err := c.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(token))), token...)); err != nil {
			return nil, err
		}
		return c.ReadFrame(nil)
	}
	received, err := c.Call(&kmsg.SASLAuthenticateRequest{Version: version, SASLAuthBytes: token})
	if err != nil {
		return nil, err
	}
	response := received.(*kmsg.SASLAuthenticateResponse)
	c.SessionMillis = response.SessionLifetimeMillis
	return response.SASLAuthBytes, kerr.ErrorForCode(response.ErrorCode)
}

// ScramCredential is a password as AlterUserScramCredentials carries it.
type ScramCredential = kmsg.AlterUserSCRAMCredentialsRequestUpsertion

// NewScramCredential salts a password.
func NewScramCredential(mechanism, user, password string, iterations int32) ScramCredential {
	id, digest := int8(1), func() hash.Hash { return sha256.New() }
	if mechanism == "SCRAM-SHA-512" {
		id, digest = 2, sha512.New
	}
	salt := []byte(rand.Text())
	salted := sure(pbkdf2.Key(digest, password, salt, int(iterations), digest().Size()))
	return ScramCredential{Name: user, Mechanism: id, Iterations: iterations, Salt: salt, SaltedPassword: salted}
}

// Upsert stores a credential and gives the error code.
func Upsert(t testing.TB, conn *Conn, credential ScramCredential) int16 {
	t.Helper()
	request := &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []ScramCredential{credential}}
	return Call[*kmsg.AlterUserSCRAMCredentialsResponse](t, conn, request).Results[0].ErrorCode
}
