//! Runs another program with bounds on its time and its output.

use std::io::{self, Read, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use zeroize::Zeroizing;

const MOST_STDERR_KEPT: u64 = 64 << 10;

pub(crate) struct Output {
    pub status: ExitStatus,
    pub stdout: Zeroizing<Vec<u8>>,
    pub stderr: String,
}

/// Fails with `TimedOut` or `FileTooLarge` at a bound, after killing the program. If it was given a
/// process group of its own, its children are killed too.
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
    let stdout = collect(child.stdout.take(), most_bytes.saturating_add(1), false);
    let stderr = collect(child.stderr.take(), MOST_STDERR_KEPT, true);
    let outcome = (|| {
        let stdout = stdout.recv_timeout(remaining()).map_err(|_| timed_out())??;
        if stdout.len() as u64 > most_bytes {
            let message =
                format!("its output is over the limit of {most_bytes} bytes (`max_file_bytes`)");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        // Polled, because waiting with a time-out needs a SIGCHLD handler, and Salt has its own.
        let status = loop {
            match child.try_wait()? {
                Some(status) => break status,
                None if remaining().is_zero() => return Err(timed_out()),
                None => thread::sleep(Duration::from_micros(500)),
            }
        };
        // A daemon that the program started may keep stderr open for good.
        let stderr = stderr
            .recv_timeout(Duration::from_millis(200))
            .ok()
            .and_then(Result::ok)
            .unwrap_or_default();
        Ok(Output { status, stdout, stderr: String::from_utf8_lossy(&stderr).into_owned() })
    })();
    if outcome.is_err() {
        kill_process_group(Pid::from_child(&child), Signal::KILL).ok();
        child.kill()?;
        child.wait()?;
    }
    outcome
}

type Collected = mpsc::Receiver<io::Result<Zeroizing<Vec<u8>>>>;

fn collect(pipe: Option<impl Read + Send + 'static>, most_bytes: u64, drain: bool) -> Collected {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut pipe = pipe?;
        let mut bytes = Zeroizing::new(Vec::new());
        sender.send(pipe.by_ref().take(most_bytes).read_to_end(&mut bytes).map(|_| bytes)).ok()?;
        drain.then(|| io::copy(&mut pipe, &mut io::sink()))
    });
    receiver
}
