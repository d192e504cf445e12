//! The columns that every line starts with: the task, the CPU and the time.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tracemill_engine::Event;
use tracemill_model::{Room, Stub, Text, until_nul};
use tracemill_perf::record::{self, misc};
use tracemill_perf::{Sample, feature};

use super::Script;
use super::fields::{self as field, Fields};

const BILLION: u64 = 1_000_000_000;

pub(super) struct Head<'a> {
    script: &'a Script<'a>,
    /// What to add to a time for nanoseconds since 1970, and the zone to show that in.
    wall_clock: Option<(u64, TimeZone)>,
}

/// What differs between the heads of samples and those of other records.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub fields: Fields,
    /// Above a call chain, the task's name is not padded.
    pub pads_comm: bool,
    pub kind: u32,
    pub cpu: i32,
    pub shown_time: u64,
}

impl<'a> Head<'a> {
    pub fn new(script: &'a Script<'a>) -> Result<Self, String> {
        let description = script.trace.description();
        if !description.attrs.iter().any(|attr| script.request(attr).fields.has(field::TOD)) {
            return Ok(Self { script, wall_clock: None });
        }
        let shift = description.feature(feature::CLOCK_DATA).and_then(|mut section| {
            section.words(1)?;
            Some(section.u64()?.wrapping_sub(section.u64()?))
        });
        let shift = shift.ok_or(
            "Can't provide 'tod' time, missing clock data. Please record with -k/--clockid option.",
        )?;
        Ok(Self { script, wall_clock: Some((shift, TimeZone::system())) })
    }

    #[inline(always)]
    pub fn write(&self, event: &Event<'_>, sample: Sample<'_>, start: Start, out: &mut Text) {
        let (fields, flags) = (start.fields, self.script.flags);
        let comm =
            sample.padded_comm().filter(|_| !flags.narrow && !self.script.has_forgotten(sample));
        if fields.has(field::COMM) && comm.is_none() {
            self.write_rare_comm(self.script.comm(sample), event.tid, start.pads_comm, out);
        }
        let mut room = out.room();
        if let Some(comm) = comm.filter(|_| fields.has(field::COMM)) {
            let len = until_nul(comm).len();
            room.spaces(if start.pads_comm { 16 - len } else { 0 });
            room.put_prefix(comm, len);
        }
        room.put_prefix(b" ", fields.has(field::COMM).into());
        if fields.has(field::PID) && fields.has(field::TID) {
            signed_right(sample.pid(), 7, &mut room);
            room.push(b'/');
            let position = room.position();
            room.signed(sample.tid().into());
            room.align_left(position, 7);
            room.push(b' ');
        } else if fields.has(field::PID.with(field::TID)) {
            let id = if fields.has(field::PID) { sample.pid() } else { sample.tid() };
            signed_right(id, 7, &mut room);
            room.push(b' ');
        }
        if fields.has(field::CPU) {
            write_cpu(start.cpu, flags.narrow, &mut room);
        }
        if fields.has(field::MISC.with(field::TOD)) {
            drop(room);
            self.write_rare_columns(event.time, sample.misc(), start, out);
            room = out.room();
        }
        if fields.has(field::TIME) {
            room.decimal_right(start.shown_time / BILLION, 5);
            self.write_fraction(start.shown_time, &mut room);
            room.put(b": ");
        }
    }

    #[inline(always)]
    fn write_fraction(&self, time: u64, room: &mut Room<'_>) {
        room.push(b'.');
        if self.script.flags.ns {
            room.nine_digits(time % BILLION);
        } else {
            room.six_digits(time % BILLION / 1000);
        }
    }

    #[inline(never)]
    fn write_rare_comm(&self, comm: Option<&[u8]>, tid: i32, pads: bool, out: &mut Text) {
        let start = out.len();
        match comm {
            Some(comm) => out.extend(comm),
            None => {
                out.push(b':');
                out.signed(if tid == Stub::NO_TID { -1 } else { tid.into() });
            }
        }
        if self.script.flags.narrow {
            out.truncate(start + 8);
            out.align_right(start, 8);
        } else if pads {
            out.align_right(start, 16);
        }
    }

    #[inline(never)]
    fn write_rare_columns(&self, time: u64, misc: u16, start: Start, out: &mut Text) {
        if start.fields.has(field::MISC) {
            write_misc(misc, start.kind, out);
        }
        if let Some((shift, zone)) = &self.wall_clock
            && start.fields.has(field::TOD)
        {
            let time = time.wrapping_add(*shift);
            let second = Timestamp::from_second((time / BILLION).cast_signed()).unwrap_or_default();
            write!(out, "{}", zone.to_datetime(second).strftime("%F %T"));
            self.write_fraction(time, &mut out.room());
            out.push(b' ');
        }
    }
}

#[inline(always)]
fn signed_right(value: i32, width: usize, room: &mut Room<'_>) {
    match u64::try_from(value) {
        Ok(value) => room.decimal_right(value, width),
        Err(_) => {
            room.spaces(width.saturating_sub(value.unsigned_abs().ilog10() as usize + 2));
            room.signed(value.into());
        }
    }
}

#[inline(always)]
fn write_cpu(cpu: i32, is_narrow: bool, room: &mut Room<'_>) {
    if is_narrow {
        signed_right(cpu, 3, room);
        return room.push(b' ');
    }
    room.push(b'[');
    match cpu {
        0..1000 => room.three_digits(cpu.unsigned_abs().into()),
        -9..0 => {
            room.put(b"-0");
            room.decimal(cpu.unsigned_abs().into());
        }
        _ => room.signed(cpu.into()),
    }
    room.put(b"] ");
}

/// perf tests the mode as if it were bits, so a hypervisor's sample has `KUH`.
fn write_misc(bits: u16, kind: u32, out: &mut Text) {
    let modes = [
        (misc::KERNEL, b'K'),
        (misc::USER, b'U'),
        (misc::HYPERVISOR, b'H'),
        (misc::GUEST_KERNEL, b'G'),
        (misc::GUEST_USER, b'g'),
    ];
    let of_kind: &[_] = match kind {
        record::MMAP | record::MMAP2 => &[(misc::MMAP_DATA, b'M')],
        record::COMM => &[(misc::COMM_EXEC, b'E')],
        record::SWITCH | record::SWITCH_CPU_WIDE => {
            &[(misc::SWITCH_OUT, b'S'), (misc::SWITCH_OUT | misc::SWITCH_OUT_PREEMPT, b'p')]
        }
        _ => &[],
    };
    let start = out.len();
    for (mask, letter) in modes.iter().chain(of_kind) {
        out.put_prefix(&[*letter], usize::from(bits & mask == *mask));
    }
    out.align_left(start, 5);
    out.push(b' ');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cpu_has_three_places() {
        let mut out = Text::default();
        for (cpu, is_narrow) in [(7, false), (-1, false), (1024, false), (7, true), (-1, true)] {
            write_cpu(cpu, is_narrow, &mut out.room());
        }
        assert_eq!(out.as_bytes(), b"[007] [-01] [1024]   7  -1 ");
    }

    #[test]
    fn a_bit_of_misc_means_what_the_record_says() {
        let mut out = Text::default();
        for kind in [record::SAMPLE, record::MMAP2, record::COMM, record::SWITCH] {
            write_misc(misc::USER | 3 << 13, kind, &mut out);
        }
        assert_eq!(out.as_bytes(), b"U     UM    UE    USp   ");
    }
}
