//! The jitdump that copied code goes to. Records are only appended. A patch, or a label that says
//! how reliable a copy is (a [`Doubt`]), is written in place.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::capture::clock;
use crate::capture::guest::records::{self, CodeLoad};
use crate::code::jit::{COPIED_MARK, Doubt};
use crate::model::Pid;

/// Where `code_index` lies in a load record.
const INDEX_FIELD: u64 = 48;

pub struct CopiedDump {
    pid: u32,
    path: PathBuf,
    /// The file is created when there is something to put in it.
    file: Option<BufWriter<File>>,
    length: u64,
}

/// A load that is in the dump.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StoredLoad {
    /// Where in the dump the record is, which also serves as its unique index.
    record: u64,
    /// Where in the dump the code is.
    code: u64,
    start: u64,
    end: u64,
}

impl StoredLoad {
    pub fn range(self) -> Range<u64> {
        self.start..self.end
    }

    /// The part of the load before `end`.
    pub fn up_to(self, end: u64) -> Self {
        Self { end, ..self }
    }
}

impl CopiedDump {
    pub fn new(path: PathBuf, pid: Pid) -> Self {
        Self { pid: pid.0.cast_unsigned(), path, file: None, length: 0 }
    }

    /// Code that nobody announced has an empty `name`.
    pub fn append(
        &mut self,
        time: u64,
        name: &str,
        (address, code): (u64, &[u8]),
        doubt: Option<Doubt>,
    ) -> io::Result<StoredLoad> {
        self.writer()?;
        let pid = self.pid;
        let record = self.length;
        let name = name.replace('\0', "");
        let index = Doubt::index(record, doubt);
        let bytes = CodeLoad { time, pid, address, index, name: name.as_bytes(), code }.to_bytes();
        self.writer()?.write_all(&bytes)?;
        self.length += bytes.len() as u64;
        let size = code.len() as u64;
        Ok(StoredLoad { record, code: self.length - size, start: address, end: address + size })
    }

    /// Adds a record that describes the next load.
    pub fn append_record(&mut self, kind: u32, time: u64, body: &[u8]) -> io::Result<()> {
        let bytes = records::record(kind, time, &[body]);
        self.writer()?.write_all(&bytes)?;
        self.length += bytes.len() as u64;
        Ok(())
    }

    pub fn unfinished_path(&self) -> PathBuf {
        self.path.with_file_name(format!("jit-{}.unfinished.dump", self.pid))
    }

    pub fn close(&mut self) -> io::Result<()> {
        self.file.take().map_or(Ok(()), |mut file| file.flush())
    }

    /// Opens the file if need be. A process with the pid of an earlier one appends to the same dump.
    fn writer(&mut self) -> io::Result<&mut BufWriter<File>> {
        let file = match self.file.take() {
            Some(file) => file,
            None => {
                let mut options = File::options();
                options.read(true).write(true).create(true).truncate(false);
                let mut file = options.open(&self.path)?;
                if file.seek(SeekFrom::End(0))? == 0 {
                    file.write_all(&records::header(self.pid, COPIED_MARK, clock::now()))?;
                }
                self.length = file.metadata()?.len();
                BufWriter::with_capacity(64 << 10, file)
            }
        };
        Ok(self.file.insert(file))
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.file.as_mut().map_or(Ok(()), Write::flush)
    }

    fn flushed(&mut self) -> io::Result<&File> {
        let writer = self.writer()?;
        writer.flush()?;
        Ok(writer.get_ref())
    }

    pub fn code(&mut self, load: StoredLoad) -> io::Result<Vec<u8>> {
        let mut code = vec![0; (load.end - load.start) as usize];
        self.flushed()?.read_exact_at(&mut code, load.code)?;
        Ok(code)
    }

    /// Replaces all the code of `load`, and labels it as patched.
    pub fn patch(&mut self, load: StoredLoad, code: &[u8]) -> io::Result<()> {
        self.flushed()?.write_all_at(code, load.code)?;
        self.label(load, Some(Doubt::Patched))
    }

    pub fn label(&mut self, load: StoredLoad, doubt: Option<Doubt>) -> io::Result<()> {
        let index = Doubt::index(load.record, doubt).to_ne_bytes();
        self.flushed()?.write_all_at(&index, load.record + INDEX_FIELD)
    }
}
