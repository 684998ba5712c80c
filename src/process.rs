//! Runs another program with bounds on its time and its output.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use zeroize::Zeroizing;

const MOST_STDERR_KEPT: usize = 64 << 10;

pub(crate) struct Output {
    pub status: ExitStatus,
    pub stdout: Zeroizing<Vec<u8>>,
    /// The program's error output, or only its end if it is long.
    pub stderr: String,
}

/// Like [`run`], but in a process group of its own, all of which is killed at a bound or when this
/// process ends.
///
/// Ctrl-C does not reach such a group, and a library cannot install signal handlers. So the group's
/// leader is a shell that kills the group once its input closes, which it does however we end.
pub(crate) fn run_in_own_group(
    command: &mut Command,
    input: &[u8],
    timeout: Duration,
    most_bytes: u64,
) -> io::Result<Output> {
    let mut leader = Command::new("/bin/sh")
        .args(["-c", "trap '' HUP INT TERM TTIN TTOU; read -r _; kill -s KILL 0"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .map_err(|error| io::Error::other(format!("/bin/sh does not start: {error}")))?;
    let group = Pid::from_child(&leader);
    let outcome = run(command.process_group(group.as_raw_pid()), input, timeout, most_bytes);
    if outcome.is_err() {
        kill_process_group(group, Signal::KILL).ok();
    }
    // What a finished program leaves running, such as a shared ssh connection, is meant to stay.
    leader.kill().ok();
    leader.wait().ok();
    outcome
}

/// Fails with `TimedOut` or `FileTooLarge` at a bound, after killing the program. The program shares
/// our process group, so it can use the terminal and gets its Ctrl-C.
pub(crate) fn run(
    command: &mut Command,
    input: &[u8],
    timeout: Duration,
    most_bytes: u64,
) -> io::Result<Output> {
    let deadline = Instant::now() + timeout;
    let remaining = || deadline.saturating_duration_since(Instant::now());
    let timed_out =
        || io::Error::new(io::ErrorKind::TimedOut, format!("no answer within {timeout:?}"));
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (stdin, input) = (child.stdin.take(), Zeroizing::new(input.to_vec()));
    // A program need not read its input, so a failed write is no error.
    thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(&input)));
    let stdout = collect(child.stdout.take(), most_bytes.saturating_add(1));
    let stderr = Tail::of(child.stderr.take());
    let outcome = (|| {
        let stdout = stdout.recv_timeout(remaining()).map_err(|_| timed_out())??;
        if stdout.len() as u64 > most_bytes {
            let message =
                format!("its output is over the limit of {most_bytes} bytes (`max_file_bytes`)");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        // The child is polled, because waiting with a time-out needs a SIGCHLD handler, and Salt
        // has its own.
        let status = loop {
            match child.try_wait()? {
                Some(status) => break status,
                None if remaining().is_zero() => return Err(timed_out()),
                None => thread::sleep(Duration::from_micros(500)),
            }
        };
        Ok(Output { status, stdout, stderr: stderr.finish() })
    })();
    if outcome.is_err() {
        // A program may have made itself the leader of a new group, as `timeout` and `setsid` do.
        kill_process_group(Pid::from_child(&child), Signal::KILL).ok();
        child.kill()?;
        child.wait()?;
    }
    outcome
}

type OutputReceiver = mpsc::Receiver<io::Result<Zeroizing<Vec<u8>>>>;

fn collect(pipe: Option<impl Read + Send + 'static>, most_bytes: u64) -> OutputReceiver {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Zeroizing::new(Vec::new());
        sender.send(pipe?.take(most_bytes).read_to_end(&mut bytes).map(|_| bytes)).ok()
    });
    receiver
}

/// The last bytes that have come through a pipe.
struct Tail {
    bytes: Arc<Mutex<Vec<u8>>>,
    closed: mpsc::Receiver<()>,
}

impl Tail {
    fn of(pipe: Option<impl Read + Send + 'static>) -> Tail {
        let (bytes, (sender, closed)) = (Arc::<Mutex<Vec<u8>>>::default(), mpsc::channel());
        let shared = bytes.clone();
        thread::spawn(move || {
            let (mut pipe, mut chunk) = (pipe?, [0; 16 << 10]);
            loop {
                let length = match pipe.read(&mut chunk) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    Ok(0) | Err(_) => return sender.send(()).ok(),
                    Ok(length) => length,
                };
                let mut bytes = shared.lock().unwrap_or_else(PoisonError::into_inner);
                bytes.extend_from_slice(&chunk[..length]);
                let excess = bytes.len().saturating_sub(MOST_STDERR_KEPT);
                bytes.drain(..excess);
            }
        });
        Tail { bytes, closed }
    }

    fn finish(&self) -> String {
        // The wait is short, since a daemon that the program started may keep the pipe open
        // forever.
        self.closed.recv_timeout(Duration::from_millis(200)).ok();
        let bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
