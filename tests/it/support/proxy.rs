//! A proxy on loopback that counts the bytes to and from a server.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

pub(crate) struct CountingProxy {
    address: SocketAddr,
    down: Arc<AtomicUsize>,
    up: Arc<AtomicUsize>,
}

impl CountingProxy {
    /// In front of the server at `url`, until the process ends.
    pub(crate) fn before(url: &str) -> Self {
        let target = url.trim_start_matches("http://").to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            address: listener.local_addr().unwrap(),
            down: Arc::default(),
            up: Arc::default(),
        };
        let down = Arc::clone(&proxy.down);
        let up = Arc::clone(&proxy.up);
        std::thread::spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                let server = TcpStream::connect(&target).unwrap();
                forward(&client, &server, &up);
                forward(&server, &client, &down);
            }
        });
        proxy
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The bytes from and to the server, since this was last asked.
    pub(crate) fn take_counts(&self) -> [usize; 2] {
        [&self.down, &self.up].map(|count| count.swap(0, Ordering::Relaxed))
    }
}

fn forward(from: &TcpStream, to: &TcpStream, count: &Arc<AtomicUsize>) {
    let mut from = from.try_clone().unwrap();
    let mut to = to.try_clone().unwrap();
    let count = Arc::clone(count);
    to.set_nodelay(true).unwrap();
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            count.fetch_add(length, Ordering::Relaxed);
            if to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        drop(to.shutdown(Shutdown::Both));
    });
}
