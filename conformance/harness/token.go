package harness

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"time"
)

const (
	tokenIssuer   = "https://issuer.example"
	tokenAudience = "brokers"
)

// Claims are the members of a token's header or body.
type Claims map[string]any

// ClaimsOf makes the body of a token that OAuthLogins accepts for an hour.
func ClaimsOf(user string) Claims {
	now := time.Now().Unix()
	return Claims{"sub": user, "iss": tokenIssuer, "aud": tokenAudience, "iat": now - 3600, "exp": now + 3600, "scope": "kafka"}
}

// OAuthLogins are a listener's settings for OAUTHBEARER, with the signers' keys at the URL.
func OAuthLogins(jwksURL string) Props {
	return Props{
		"oauthbearer.sasl.jaas.config":                   OAuthModule + " required;",
		"oauthbearer.sasl.server.callback.handler.class": "org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallbackHandler",
		"sasl.oauthbearer.jwks.endpoint.url":             jwksURL,
		"sasl.oauthbearer.expected.issuer":               tokenIssuer,
		"sasl.oauthbearer.expected.audience":             tokenAudience,
	}
}

// Signer is an identity provider with one key for RS256 and one for ES256. A key's id is its algorithm's name.
type Signer struct {
	rsa *rsa.PrivateKey
	ec  *ecdsa.PrivateKey
}

// NewSigner makes new keys.
func NewSigner() *Signer {
	return &Signer{sure(rsa.GenerateKey(rand.Reader, 2048)), sure(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
}

var base64URL = base64.RawURLEncoding.EncodeToString

// JWKS is the public keys, as RFC 7517 writes them.
func (s *Signer) JWKS() []byte {
	point := sure(s.ec.PublicKey.Bytes())[1:]
	return sure(json.Marshal(map[string][]Claims{"keys": {
		{"kid": "RS256", "alg": "RS256", "use": "sig", "kty": "RSA", "n": base64URL(s.rsa.N.Bytes()), "e": "AQAB"},
		{"kid": "ES256", "alg": "ES256", "use": "sig", "kty": "EC", "crv": "P-256", "x": base64URL(point[:32]), "y": base64URL(point[32:])},
	}}))
}

// Token signs the claims with RS256 or ES256. With "none" it names the RSA key and has no signature.
func (s *Signer) Token(algorithm string, claims Claims) string {
	header := Claims{"typ": "JWT", "alg": algorithm, "kid": algorithm}
	if algorithm == "none" {
		header["kid"] = "RS256"
	}
	signed := base64URL(sure(json.Marshal(header))) + "." + base64URL(sure(json.Marshal(claims)))
	digest := sha256.Sum256([]byte(signed))
	var signature []byte
	switch algorithm {
	case "RS256":
		signature = sure(rsa.SignPKCS1v15(nil, s.rsa, crypto.SHA256, digest[:]))
	case "ES256":
		first, second, err := ecdsa.Sign(rand.Reader, s.ec, digest[:])
		signature = append(sure(first, err).FillBytes(make([]byte, 32)), second.FillBytes(make([]byte, 32))...)
	}
	return signed + "." + base64URL(signature)
}
