//! Context switches and wake-ups.

use regex::bytes::Regex;
use tracemill_model::{Extent, IntField, Text, until_nul};

use super::Subject;
use crate::trace_cmd::messages::{Writer, writer};

/// `comm:pid [prio]`.
#[derive(Clone, Copy)]
struct Task {
    comm: Extent,
    pid: IntField,
    priority: IntField,
}

impl Task {
    #[inline(always)]
    fn write(&self, payload: &[u8], out: &mut Text) -> Option<()> {
        let comm = self.comm.read(payload)?;
        match comm.first_chunk::<16>().filter(|_| comm.len() == 16) {
            Some(fixed) => out.put_prefix(fixed, until_nul(fixed).len()),
            None => out.extend(until_nul(comm)),
        }
        let mut room = out.room();
        room.push(b':');
        room.decimal(self.pid.read(payload)?);
        room.put(b" [");
        room.signed(self.priority.read(payload)?.cast_signed());
        room.push(b']');
        Some(())
    }
}

pub(super) fn switch(subject: Subject<'_>) -> Option<Writer> {
    let task = |[comm, pid, priority]: [&str; 3]| {
        Some(Task {
            comm: subject.extent(comm)?,
            pid: subject.int(pid)?,
            priority: subject.signed(priority)?,
        })
    };
    let (previous, next) = (
        task(["prev_comm", "prev_pid", "prev_prio"])?,
        task(["next_comm", "next_pid", "next_prio"])?,
    );
    let (state, letters) = (
        subject.int("prev_state")?,
        state_letters(subject.format.print_format.as_deref().unwrap_or_default())?,
    );
    Some(writer(move |line, _, out| {
        previous.write(line.payload, out)?;
        let (mut bits, mut separator) =
            (state.read(line.payload)? & ((1 << letters.len()) - 1), b' ');
        if bits == 0 {
            out.extend(b" R");
        }
        while bits != 0 {
            out.extend(&[separator, letters[bits.trailing_zeros() as usize]]);
            (bits, separator) = (bits & (bits - 1), b'|');
        }
        out.extend(b" ==> ");
        next.write(line.payload, out)
    }))
}

/// The letter of each bit of a task's state, from the print format's table, up to the first that has none.
fn state_letters(print_format: &[u8]) -> Option<Vec<u8>> {
    let mut letters = [0; 32];
    for entry in
        Regex::new(r#"(?-u)\{ *(0x)?([0-9a-fA-F]+) *, *"([!-~])"#).ok()?.captures_iter(print_format)
    {
        let radix = if entry.get(1).is_some() { 16 } else { 10 };
        let value = u64::from_str_radix(str::from_utf8(&entry[2]).ok()?, radix).ok()?;
        if let Some(letter) = letters.get_mut(value.trailing_zeros() as usize) {
            *letter = entry[3][0];
        }
    }
    Some(match until_nul(&letters) {
        [] => b"SDTtXZPI".to_vec(),
        letters => letters.to_vec(),
    })
}

pub(super) fn wakeup(subject: Subject<'_>) -> Option<Writer> {
    let task = Task {
        comm: subject.extent("comm")?,
        pid: subject.int("pid")?,
        priority: subject.int("prio")?,
    };
    let (success, cpu) = (subject.int("success"), subject.int("target_cpu"));
    Some(writer(move |line, _, out| {
        task.write(line.payload, out)?;
        if let Some(success) = success {
            out.extend(b" success=");
            out.decimal(success.read(line.payload)?);
        }
        if let Some(cpu) = cpu {
            out.extend(b" CPU:");
            out.decimal_padded(cpu.read(line.payload)?, 3);
        }
        Some(())
    }))
}
