//! Reading files that Fluent Bit left. Their usual folder is under `/tmp`, where anybody could have put them.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::process::geteuid;
use skidway_plugin::{Context, Result, ensure};

/// What is in a folder, which must be no link, and be reached through nothing of another user's.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let list = || -> Result<_> {
        ensure!(!folder.is_symlink(), "it is a link");
        check_owners(folder, geteuid().as_raw())?;
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
    };
    list().with_context(|| format!("{} is left as it is", folder.display()))
}

/// The content of a regular file among such entries.
pub fn read(path: &Path, max_size: u64) -> Result<Vec<u8>> {
    ensure!(!path.is_symlink(), "it is a link");
    check_owners(path, geteuid().as_raw())?;
    // Opening a FIFO would wait for a writer.
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let (about, mut bytes) = (file.metadata()?, Vec::new());
    ensure!(about.is_file(), "it is not a regular file");
    ensure!(about.len() <= max_size, "it is larger than {max_size} bytes");
    file.take(max_size).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn check_owners(path: &Path, user: u32) -> Result<()> {
    for step in path.ancestors().filter(|step| step.parent().is_some()) {
        let owner = fs::symlink_metadata(step)?.uid();
        ensure!(owner == user || owner == 0, "{} belongs to the user {owner}, not to this one or root", step.display());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{chown, symlink};

    use super::*;

    #[test]
    fn only_a_regular_file_within_the_limit_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name| folder.path().join(name);
        fs::write(at("file"), "text").unwrap();
        symlink(at("file"), at("link")).unwrap();
        symlink(folder.path(), at("way")).unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, at("fifo"), Mode::RWXU).unwrap();
        assert_eq!(read(&at("file"), 4).unwrap(), b"text");
        for (name, words) in [("file", "larger"), ("link", "a link"), ("fifo", "not a regular file")] {
            assert!(read(&at(name), 3).unwrap_err().to_string().contains(words), "{name}");
        }
        assert_eq!(entries(folder.path()).unwrap().len(), 4);
        assert!(entries(&at("way")).is_err());
    }

    #[test]
    fn another_users_folder_is_not_trusted() {
        let (folder, user) = (tempfile::tempdir().unwrap(), geteuid());
        if user.is_root() {
            chown(folder.path(), Some(54_321), None).unwrap();
        }
        let file = folder.path().join("file");
        fs::write(&file, "").unwrap();
        assert!(check_owners(&file, user.as_raw() + 1).unwrap_err().to_string().contains("belongs to the user"));
    }
}
