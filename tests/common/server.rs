//! Servers on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

/// An HTTP server that gives prepared answers in turn, and then the last one for good.
pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

/// Hangs up without a word.
pub const HANG_UP: &str = "";
/// Keeps the connection open and says nothing.
pub const SILENCE: &str = "silence";

pub fn answer(status: &str, body: &str) -> String {
    format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

impl Server {
    pub fn new(answers: &[&str]) -> Server {
        let answers: Vec<String> = answers.iter().map(|it| it.to_string()).collect();
        Server::answering(move |turn, _| answers[turn.min(answers.len() - 1)].clone())
    }

    /// A server that makes each answer from the number of earlier requests and the request.
    pub fn answering(answer: impl Fn(usize, &str) -> String + Send + 'static) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = requests.clone();
        std::thread::spawn(move || {
            let mut held: Vec<TcpStream> = Vec::new();
            for (turn, mut stream) in listener.incoming().flatten().enumerate() {
                let request = read_request(&stream);
                log.lock().unwrap().push(request.clone());
                match &*answer(turn, &request) {
                    SILENCE => held.push(stream),
                    answer => drop(stream.write_all(answer.as_bytes())),
                }
            }
        });
        Server { url, requests }
    }

    /// Each request so far, with `\n` for the line ends of its head.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

pub fn read_request(stream: &TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let length = |line: &String| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok();
    let mut request = head.join("\n") + "\n\n";
    reader.take(head.iter().find_map(length).unwrap_or(0)).read_to_string(&mut request).ok();
    request
}

/// A port that was free a moment ago, for a program that cannot tell which one it took.
pub fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

/// A program that runs until this is dropped.
pub struct Daemon(Child);

impl Daemon {
    /// Also gives what the program prints up to the line that has `ready`.
    pub fn start(command: &mut Command, ready: &str) -> (Daemon, String) {
        let mut daemon =
            Daemon(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        let mut stdout = BufReader::new(daemon.0.stdout.take().unwrap());
        let mut printed = String::new();
        while !printed.contains(ready) {
            assert_ne!(stdout.read_line(&mut printed).unwrap(), 0, "it ended after:\n{printed}");
        }
        std::thread::spawn(move || std::io::copy(&mut stdout, &mut std::io::sink()));
        (daemon, printed)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}
