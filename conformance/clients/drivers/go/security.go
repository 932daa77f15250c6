package main

import (
	"crypto/tls"
	"crypto/x509"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// franzSecurity gives franz-go's options for the TLS and SASL that the environment asks for.
func franzSecurity() []kgo.Opt {
	authority := os.Getenv("TLS_AUTHORITY")
	if authority == "" {
		return nil
	}
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(must(os.ReadFile(authority)))
	if identity := os.Getenv("TLS_IDENTITY"); identity != "" {
		config.Certificates = []tls.Certificate{must(tls.LoadX509KeyPair(identity, identity))}
	}
	options := []kgo.Opt{kgo.DialTLSConfig(config)}
	user, password := os.Getenv("SASL_USER"), os.Getenv("SASL_PASSWORD")
	switch os.Getenv("SASL_MECHANISM") {
	case "PLAIN":
		return append(options, kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism()))
	case "SCRAM-SHA-256":
		return append(options, kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha256Mechanism()))
	case "SCRAM-SHA-512":
		return append(options, kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha512Mechanism()))
	case "OAUTHBEARER":
		return append(options, kgo.SASL(oauth.Auth{Token: string(must(os.ReadFile(os.Getenv("SASL_TOKEN_FILE"))))}.AsMechanism()))
	}
	return options
}
