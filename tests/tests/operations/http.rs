//! Just enough HTTP to ask the gateway, and to stand in for the servers that it calls.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

/// The status and the body.
pub fn request(port: u16, line: &str) -> (u16, String) {
    let (mut socket, mut reply) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    socket.write_all(format!("{line} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes()).unwrap();
    socket.read_to_string(&mut reply).unwrap();
    (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.to_owned())
}

/// Serves on loopback for the rest of the tests, and gives its URL. `answer` takes that URL, a path and a body.
pub fn serve(answer: impl Fn(&str, &str, Vec<u8>) -> String + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let own_url = url.clone();
    let exchange = move |socket: TcpStream| {
        let mut reader = BufReader::new(&socket);
        let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body).ok()?;
        let reply = answer(&own_url, head.first()?.split(' ').nth(1)?, body);
        write!(&socket, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{reply}", reply.len()).ok()
    };
    std::thread::spawn(move || listener.incoming().flatten().for_each(|socket| _ = exchange(socket)));
    url
}
