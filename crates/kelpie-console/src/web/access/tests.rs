use super::*;

const LOCAL: [u8; 4] = [10, 0, 0, 7];
const COOKIE: (&str, &str) = ("cookie", "other=1; kelpie-token-9080=secret");
const OWN_HOST: (&str, &str) = ("host", "localhost:9080");

fn access(url: &str, user_header: Option<&'static str>) -> Access {
    Access::new("secret".into(), url.parse().unwrap(), 9080, user_header.map(HeaderName::from_static))
}

fn local() -> Access {
    access("http://127.0.0.1:9080", None)
}

fn ask(access: &Access, line: &str, headers: &[(&str, &str)]) -> Result<Option<String>, Stop> {
    let (method, uri) = line.split_once(' ').unwrap();
    let request = Request::builder().method(method).uri(uri);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    access.admit(&request.body(()).unwrap(), LOCAL.into(), (LOCAL, 1).into()).map(|reader| reader.user)
}

#[test]
fn only_the_token_admits() {
    for (header, expected) in [
        (COOKIE, Ok(None)),
        (("authorization", "bearer secret"), Ok(None)),
        (("cookie", "kelpie-token-9080=stale; kelpie-token-9080=secret"), Ok(None)),
        (("cookie", "kelpie-token-9081=secret"), Err(Stop::NoToken)),
        (("cookie", "kelpie-token-9080="), Err(Stop::NoToken)),
        (("authorization", "Basic secret"), Err(Stop::NoToken)),
    ] {
        assert_eq!(ask(&local(), "GET /", &[OWN_HOST, header]), expected, "{header:?}");
    }
    assert_eq!(ask(&local(), "GET /?token=guess", &[OWN_HOST]), Err(Stop::NoToken));
    assert_eq!(ask(&local(), "POST /?token=secret", &[OWN_HOST]), Err(Stop::NoToken));
}

#[test]
fn a_token_leaves_the_address_and_the_rest_stays() {
    let link = || Link::to("/group").with("name", "a b");
    let cookie = Some("kelpie-token-9080=secret; Path=/; HttpOnly; SameSite=Lax".to_owned());
    let first = ask(&local(), "GET /group?token=secret&name=a+b", &[OWN_HOST]);
    assert_eq!(first, Err(Stop::Exchange { link: link(), cookie }));
    let stale = ask(&local(), "GET /group?token=stale&name=a+b", &[OWN_HOST, COOKIE]);
    assert_eq!(stale, Err(Stop::Exchange { link: link(), cookie: None }));
}

#[test]
fn a_ticket_works_once() {
    let access = local();
    let line = format!("GET {}", access.single_use_link());
    assert!(matches!(ask(&access, &line, &[OWN_HOST]), Err(Stop::Exchange { cookie: Some(_), .. })));
    assert_eq!(ask(&access, &line, &[OWN_HOST]), Err(Stop::NoToken));
}

#[test]
fn a_foreign_host_is_refused_even_with_the_token() {
    let access = access("https://kafka.example.com", None);
    for host in ["localhost", "LOCALHOST:1", "127.0.0.1:9080", "[::1]:9080", "10.0.0.7:9080", "kafka.example.com"] {
        assert_eq!(ask(&access, "GET /", &[("host", host), COOKIE]), Ok(None), "{host}");
    }
    for host in ["", "example.com", "localhost.example.com", "127.0.0.1.example.com", "a@localhost", "10.0.0.8"] {
        assert_eq!(ask(&access, "GET /?token=secret", &[("host", host), COOKIE]), Err(Stop::ForeignHost), "{host}");
    }
    assert_eq!(ask(&access, "GET /", &[COOKIE]), Err(Stop::ForeignHost));
}

#[test]
fn a_post_must_come_from_the_consoles_own_page() {
    let post = |origin| ask(&local(), "POST /moves/a", &[OWN_HOST, COOKIE, ("origin", origin)]);
    assert_eq!(post("http://localhost:9080"), Ok(None));
    for origin in ["null", "http://localhost:9081", "https://localhost:9080", "http://example.com"] {
        assert_eq!(post(origin), Err(Stop::ForeignOrigin), "{origin}");
    }
    assert_eq!(ask(&local(), "POST /moves/a", &[OWN_HOST, COOKIE]), Err(Stop::ForeignOrigin));
}

#[test]
fn the_user_is_the_one_that_the_proxy_names() {
    let access = access("https://kafka.example.com", Some("x-user"));
    let post = |more: &[_]| {
        let proxied = [OWN_HOST, ("origin", "https://kafka.example.com"), ("authorization", "Bearer secret")];
        ask(&access, "POST /moves/a", &[&proxied, more].concat())
    };
    assert_eq!(post(&[("x-user", "ops")]), Ok(Some("ops".into())));
    for users in [&[][..], &[("x-user", "")], &[("x-user", "forged"), ("x-user", "ops")]] {
        assert_eq!(post(users), Err(Stop::NoUser), "{users:?}");
    }
    assert_eq!(ask(&access, "GET /", &[OWN_HOST, ("x-user", "ops")]), Err(Stop::NoToken));
    assert_eq!(ask(&local(), "GET /", &[OWN_HOST, COOKIE, ("x-user", "forged")]), Ok(None));
}
