//! Just enough HTTP for a store on loopback: one request per connection.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use rowsmith::Options;

#[derive(Debug, Clone)]
pub(crate) struct Request {
    pub(crate) method: String,
    /// Without its first slash, and decoded.
    pub(crate) path: String,
    pub(crate) query: Options,
    /// By their names in lower case.
    pub(crate) headers: Options,
    pub(crate) body: Vec<u8>,
}

impl Request {
    pub(super) fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let lines = (&mut reader).lines().map_while(Result::ok);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        let (method, rest) = head.first()?.split_once(' ')?;
        let target = rest.split(' ').next()?;
        // A proxy gets the whole URL.
        let target = target.strip_prefix("http://").unwrap_or(target);
        let target = &target[target.find(['/', '?']).unwrap_or(target.len())..];
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let headers = head[1..].iter().filter_map(|line| line.split_once(':'));
        let headers = Options::from_iter(
            headers.map(|(name, value)| (name.to_lowercase(), value.trim().into())),
        );
        let mut body = vec![0; headers.get("content-length").map_or(0, |n| n.parse().unwrap())];
        reader.read_exact(&mut body).ok()?;
        Some(Self {
            method: method.to_owned(),
            path: decoded(path.trim_start_matches('/')),
            query: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
            headers,
            body,
        })
    }

    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

pub(super) fn decoded(path: &str) -> String {
    let as_form = path.replace('+', "%2B").replace('=', "%3D").replace('&', "%26");
    form_urlencoded::parse(as_form.as_bytes()).next().unwrap_or_default().0.into_owned()
}

pub(super) struct Reply {
    pub(super) status: u16,
    pub(super) headers: Vec<String>,
    pub(super) body: Vec<u8>,
}

impl Reply {
    pub(super) fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self { status: 200, headers: Vec::new(), body: body.into() }
    }

    pub(super) fn error(status: u16, code: &str) -> Self {
        Self { status, ..Self::ok(format!("<Error><Code>{code}</Code></Error>")) }
    }

    pub(super) fn send(self, request: &Request, mut stream: &TcpStream) {
        let mut head = vec![
            format!("HTTP/1.1 {} ", self.status),
            format!("Content-Length: {}", self.body.len()),
            format!("Last-Modified: {}", super::MODIFIED),
            "ETag: \"1\"".to_owned(),
            "Connection: close".to_owned(),
        ];
        head.extend(self.headers);
        let body = if request.method == "HEAD" { &[] } else { self.body.as_slice() };
        drop(stream.write_all(&[head.join("\r\n").as_bytes(), b"\r\n\r\n", body].concat()));
    }
}
