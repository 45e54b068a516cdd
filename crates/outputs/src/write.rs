//! Writing that leaves no torn record behind.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{SeekFrom, fstat, ftruncate, seek, stat, tell};
use rustix::io::{Errno, retry_on_intr};
use skidway_plugin::SendError;

/// What an output's buffer keeps of its memory between chunks, so that one huge record is not paid for ever after.
const BUFFER_KEPT: usize = 4 << 20;

pub fn reset(buffer: &mut Vec<u8>) {
    buffer.clear();
    buffer.shrink_to(BUFFER_KEPT);
}

pub fn to_stdout(bytes: &[u8]) -> Result<(), SendError> {
    // The lock keeps the writes of several outputs apart.
    all_or_nothing(io::stdout().lock(), bytes).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => SendError::Closed,
        _ => error.into(),
    })
}

/// Whether this is a name for standard output, as `/dev/stdout` is.
pub fn is_stdout(path: &Path) -> bool {
    matches!((stat(path), fstat(io::stdout())), (Ok(a), Ok(b)) if (a.st_dev, a.st_ino) == (b.st_dev, b.st_ino))
}

/// If only a part fits in a file, as on a full disk, that part is taken back, so that a retry repeats nothing.
pub fn all_or_nothing(file: impl AsFd, bytes: &[u8]) -> io::Result<()> {
    write_with(file.as_fd(), bytes, |file, bytes| rustix::io::write(file, bytes))
}

fn write_with(
    file: BorrowedFd<'_>,
    bytes: &[u8],
    mut write: impl FnMut(BorrowedFd<'_>, &[u8]) -> rustix::io::Result<usize>,
) -> io::Result<()> {
    let mut written = 0;
    while written < bytes.len() {
        match retry_on_intr(|| write(file, &bytes[written..])) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => written += count,
            // Whoever shares the pipe or terminal may have made it non-blocking.
            Err(Errno::AGAIN) => _ = retry_on_intr(|| poll(&mut [PollFd::new(&file, PollFlags::OUT)], None))?,
            Err(error) => {
                // This fails for a pipe or a device, where nothing can be taken back.
                let _ = take_back(file, written as u64);
                return Err(error.into());
            }
        }
    }
    Ok(())
}

/// Cuts off the last `count` bytes written, unless another writer's bytes follow them.
fn take_back(file: BorrowedFd<'_>, count: u64) -> io::Result<()> {
    let end = tell(file)?;
    if (1..=end).contains(&count) && end == fstat(file)?.st_size as u64 {
        ftruncate(file, end - count)?;
        seek(file, SeekFrom::Start(end - count))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::io::Read;

    use super::*;

    #[test]
    fn a_write_that_fails_halfway_leaves_no_trace() {
        for append in [true, false] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("out");
            let file = File::options().create(true).write(true).append(append).open(&path).unwrap();
            all_or_nothing(&file, b"first\n").unwrap();

            let mut room = [2, 1].into_iter();
            let fill_up = |file: BorrowedFd<'_>, bytes: &[u8]| {
                rustix::io::write(file, &bytes[..room.next().ok_or(Errno::NOSPC)?])
            };
            let error = write_with(file.as_fd(), b"second\n", fill_up).unwrap_err();
            assert_eq!(error.kind(), io::ErrorKind::StorageFull);

            all_or_nothing(&file, b"second\n").unwrap();
            assert_eq!(fs::read_to_string(&path).unwrap(), "first\nsecond\n");
        }
    }

    #[test]
    fn a_non_blocking_pipe_gets_everything() {
        let (mut reader, writer) = io::pipe().unwrap();
        rustix::io::ioctl_fionbio(&writer, true).unwrap();
        let writing = std::thread::spawn(move || all_or_nothing(writer, &vec![b'x'; 1 << 20]));
        assert_eq!(reader.read_to_end(&mut Vec::new()).unwrap(), 1 << 20);
        writing.join().unwrap().unwrap();
    }
}
