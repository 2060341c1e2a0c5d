//! What a store does with each request.

use std::collections::{BTreeMap, BTreeSet};

use super::wire::{Reply, Request, decoded};
use super::{BUCKET, Dialect, MODIFIED};

/// What it does when it is asked to copy a range into a part.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Copies {
    Ranges,
    /// It passes over the range, as OSS does with one that it finds invalid.
    WholeFiles,
    /// It passes over the source too, and stores an empty part.
    Ignored,
    /// It answers with an error that has this status.
    Refused(u16),
}

pub(crate) struct Bucket {
    pub(super) dialect: Dialect,
    pub(crate) copies: Copies,
    pub(crate) objects: BTreeMap<String, Vec<u8>>,
    /// The parts of unfinished uploads, by key and then by number or id.
    pub(crate) uploads: BTreeMap<String, BTreeMap<String, Vec<u8>>>,
}

impl Bucket {
    pub(super) fn new(dialect: Dialect) -> Self {
        Self { dialect, copies: Copies::Ranges, objects: BTreeMap::new(), uploads: BTreeMap::new() }
    }

    pub(super) fn answer(&mut self, request: &Request) -> Reply {
        let key = key_in(&request.path);
        let asks = |name: &str| request.query.contains_key(name);
        let part = request.query.get("partNumber").or(request.query.get("blockid"));
        let body = String::from_utf8_lossy(if part.is_some() { &[] } else { &request.body[..] });
        let is_copy =
            self.copies != Copies::Ignored && request.headers.contains_key("x-amz-copy-source");
        match (request.method.as_str(), request.query.get("comp").map(String::as_str)) {
            ("GET", Some("list")) => self.list(request),
            ("GET", _) if asks("list-type") => self.list(request),
            ("GET" | "HEAD", _) => {
                let mut reply = self.get(&key, request.header("range"));
                if self.dialect == Dialect::VersionedOss {
                    reply.headers.push("x-amz-version-id: 1".to_owned());
                }
                reply
            }
            ("POST", _) if asks("uploads") => {
                self.uploads.insert(key, BTreeMap::new());
                Reply::ok("<Result><UploadId>1</UploadId></Result>")
            }
            ("PUT", _) if is_copy && let Some(part) = part => self.copy_part(&key, part, request),
            ("PUT", _) if let Some(part) = part => {
                self.uploads.entry(key).or_default().insert(part.clone(), request.body.clone());
                Reply::ok("")
            }
            ("PUT", Some("blocklist")) => self.complete(key, between(&body, "<Uncommitted>", "<")),
            ("POST", _) if asks("uploadId") => {
                self.complete(key, between(&body, "<PartNumber>", "<"))
            }
            ("PUT", _) => self.put(key, request),
            ("POST", Some("batch")) => self.delete_batch(&body),
            ("POST", _) if asks("delete") => {
                let mut reply = String::new();
                for key in between(&body, "<Key>", "<") {
                    self.objects.remove(&unescaped(key));
                    reply += &format!("<Deleted><Key>{key}</Key></Deleted>");
                }
                Reply::ok(format!("<DeleteResult>{reply}</DeleteResult>"))
            }
            ("DELETE", _) if asks("uploadId") => {
                self.uploads.remove(&key);
                Reply::ok("")
            }
            ("DELETE", _) => self.objects.remove(&key).map_or_else(missing, |_| Reply::ok("")),
            _ => Reply::error(400, "InvalidRequest"),
        }
    }

    fn get(&self, key: &str, range: &str) -> Reply {
        let Some(content) = self.objects.get(key) else { return missing() };
        let Some((first, last)) = range.trim_start_matches("bytes=").split_once('-') else {
            return Reply::ok(content.clone());
        };
        let first: usize = first.parse().unwrap();
        if first >= content.len() {
            return Reply::error(416, "InvalidRange");
        }
        let last = last.parse::<usize>().unwrap().min(content.len() - 1);
        let headers = vec![format!("Content-Range: bytes {first}-{last}/{}", content.len())];
        Reply { status: 206, headers, body: content[first..=last].to_vec() }
    }

    /// Each store has its own condition, and its own answer when that fails.
    fn put(&mut self, key: String, request: &Request) -> Reply {
        let if_none_match = request.header("if-none-match") == "*";
        let (is_conditional, refusal) = match self.dialect {
            Dialect::S3 => (if_none_match, Reply::error(412, "PreconditionFailed")),
            Dialect::Azure => (if_none_match, Reply::error(409, "BlobAlreadyExists")),
            Dialect::Gcs => (
                request.header("x-goog-if-generation-match") == "0",
                Reply::error(412, "PreconditionFailed"),
            ),
            Dialect::Oss | Dialect::VersionedOss if if_none_match => {
                return Reply::error(400, "NotImplemented");
            }
            Dialect::Oss | Dialect::VersionedOss => (
                request.header("x-oss-forbid-overwrite") == "true" && self.dialect == Dialect::Oss,
                Reply::error(409, "FileAlreadyExists"),
            ),
        };
        if is_conditional && self.objects.contains_key(&key) {
            return refusal;
        }
        self.objects.insert(key, request.body.clone());
        Reply::ok("")
    }

    fn copy_part(&mut self, key: &str, part: &str, request: &Request) -> Reply {
        let range = match self.copies {
            Copies::Refused(status) => return Reply::error(status, "Injected"),
            Copies::WholeFiles => "",
            _ => request.header("x-amz-copy-source-range"),
        };
        let source = decoded(request.header("x-amz-copy-source").trim_start_matches('/'));
        let found = self.get(&key_in(&source), range);
        if found.status >= 400 {
            return found;
        }
        self.uploads.get_mut(key).unwrap().insert(part.to_owned(), found.body);
        Reply::ok("<CopyPartResult><ETag>&quot;1&quot;</ETag></CopyPartResult>")
    }

    fn complete(&mut self, key: String, order: Vec<&str>) -> Reply {
        let parts = self.uploads.remove(&key).unwrap();
        let parts = Vec::from_iter(order.into_iter().map(|part| parts[part].as_slice()));
        self.objects.insert(key, parts.concat());
        Reply::ok("<Result><ETag>1</ETag></Result>")
    }

    fn delete_batch(&mut self, body: &str) -> Reply {
        let mut reply = String::new();
        for (id, path) in between(body, "DELETE /", " ").into_iter().enumerate() {
            let status = self.objects.remove(&key_in(&decoded(path))).map_or(404, |_| 202);
            reply += &format!(
                "--b\r\nContent-Type: application/http\r\nContent-ID: {id}\r\n\r\nHTTP/1.1 {status} Done\r\nServer: mock\r\n\r\n\r\n"
            );
        }
        let headers = vec!["Content-Type: multipart/mixed; boundary=b".to_owned()];
        Reply { status: 202, headers, body: format!("{reply}--b--\r\n").into() }
    }

    fn list(&self, request: &Request) -> Reply {
        let prefix = request.query.get("prefix").map_or("", String::as_str);
        let is_shallow = request.query.contains_key("delimiter");
        let mut entries = BTreeSet::new();
        for (key, content) in self.objects.iter().filter(|(key, _)| key.starts_with(prefix)) {
            entries.insert(match key[prefix.len()..].find('/') {
                Some(slash) if is_shallow => self.folder_entry(&key[..=prefix.len() + slash]),
                _ => self.file_entry(key, content.len()),
            });
        }
        let entries = String::from_iter(entries);
        Reply::ok(match self.dialect {
            Dialect::Azure => format!("<Results><Blobs>{entries}</Blobs></Results>"),
            _ => format!("<Results>{entries}</Results>"),
        })
    }

    fn folder_entry(&self, name: &str) -> String {
        let name = escaped(name);
        match self.dialect {
            Dialect::Azure => format!("<BlobPrefix><Name>{name}</Name></BlobPrefix>"),
            _ => format!("<CommonPrefixes><Prefix>{name}</Prefix></CommonPrefixes>"),
        }
    }

    fn file_entry(&self, name: &str, size: usize) -> String {
        let name = escaped(name);
        match self.dialect {
            Dialect::Azure => format!(
                "<Blob><Name>{name}</Name><Properties><Last-Modified>{MODIFIED}</Last-Modified>\
                 <Content-Length>{size}</Content-Length><Content-Type>x</Content-Type>\
                 </Properties></Blob>"
            ),
            _ => format!(
                "<Contents><Key>{name}</Key><Size>{size}</Size>\
                 <LastModified>2020-01-01T00:00:00Z</LastModified></Contents>"
            ),
        }
    }
}

/// A path starts with the bucket, unless the host names that.
fn key_in(path: &str) -> String {
    path.strip_prefix(BUCKET).unwrap_or(path).trim_start_matches('/').to_owned()
}

const ENTITIES: [(&str, &str); 5] =
    [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("'", "&apos;")];

fn escaped(text: &str) -> String {
    ENTITIES.iter().fold(text.to_owned(), |text, (plain, entity)| text.replace(plain, entity))
}

fn unescaped(xml: &str) -> String {
    ENTITIES.iter().rfold(xml.to_owned(), |xml, (plain, entity)| xml.replace(entity, plain))
}

fn missing() -> Reply {
    Reply::error(404, "NoSuchKey")
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Vec<&'a str> {
    text.split(start).skip(1).filter_map(|rest| rest.split(end).next()).collect()
}
