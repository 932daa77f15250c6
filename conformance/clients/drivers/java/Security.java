import java.util.HashMap;
import java.util.Map;
import java.util.Properties;

/** The client's settings for the TLS and SASL that the environment asks for; see ../README.md. */
final class Security {
    private static final String PACKAGE = "org.apache.kafka.common.security.";

    private Security() {}

    /** A client's own settings, with all that it needs to reach the address. */
    static Properties toReach(String address, Map<String, String> own) {
        var all = new Properties();
        all.putAll(own);
        all.putAll(settings());
        all.put("bootstrap.servers", address);
        return all;
    }

    static Map<String, String> settings() {
        var settings = new HashMap<String, String>();
        var authority = System.getenv("TLS_AUTHORITY");
        if (authority == null) {
            return settings;
        }
        settings.putAll(Map.of("ssl.truststore.type", "PEM", "ssl.truststore.location", authority));
        var identity = System.getenv("TLS_IDENTITY");
        if (identity != null) {
            settings.putAll(Map.of("ssl.keystore.type", "PEM", "ssl.keystore.location", identity));
        }
        var mechanism = System.getenv("SASL_MECHANISM");
        settings.put("security.protocol", mechanism == null ? "SSL" : "SASL_SSL");
        if (mechanism != null) {
            settings.put("sasl.mechanism", mechanism);
            settings.putAll(switch (mechanism) {
                case "OAUTHBEARER" -> token();
                case "PLAIN" -> password("plain.PlainLoginModule");
                default -> password("scram.ScramLoginModule");
            });
        }
        return settings;
    }

    private static Map<String, String> password(String module) {
        return Map.of("sasl.jaas.config", "%s required username=\"%s\" password=\"%s\";"
                .formatted(PACKAGE + module, System.getenv("SASL_USER"), System.getenv("SASL_PASSWORD")));
    }

    private static Map<String, String> token() {
        var url = "file:" + System.getenv("SASL_TOKEN_FILE");
        // The client reads tokens only from URLs that this property lists too.
        System.setProperty("org.apache.kafka.sasl.oauthbearer.allowed.urls", url);
        return Map.of(
                "sasl.jaas.config", PACKAGE + "oauthbearer.OAuthBearerLoginModule required;",
                "sasl.login.callback.handler.class", PACKAGE + "oauthbearer.OAuthBearerLoginCallbackHandler",
                "sasl.oauthbearer.token.endpoint.url", url);
    }
}
