//! A small assembler for classic BPF, the language of socket filters.

use ibraw_packets::layout::FieldPath;
use libc::{BPF_ADD, BPF_ALU, BPF_IND, BPF_JA, BPF_JMP, BPF_K, BPF_LD, BPF_MISC, BPF_RET, BPF_X};
use socket2::SockFilter;

/// A place in a program. Jumps go only forward.
#[derive(Clone, Copy)]
pub(super) struct Label(usize);

/// A program that walks a frame's headers. Register X is the cursor, and A holds the last value.
/// Reading past the frame's end rejects the frame.
#[derive(Default)]
pub(super) struct Program {
    instructions: Vec<Instruction>,
    places: Vec<usize>,
}

struct Instruction {
    code: u32,
    constant: u32,
    if_true: Option<Label>,
    if_false: Option<Label>,
}

impl Program {
    pub(super) fn labels<const N: usize>(&mut self) -> [Label; N] {
        std::array::from_fn(|_| {
            self.places.push(0);
            Label(self.places.len() - 1)
        })
    }

    pub(super) fn place(&mut self, label: Label) {
        self.places[label.0] = self.instructions.len();
    }

    pub(super) fn rewind(&mut self) {
        self.push(libc::BPF_LDX | libc::BPF_IMM, 0);
    }

    /// Loads a field of the header at the cursor.
    pub(super) fn load(&mut self, field: impl Into<FieldPath>) {
        let field = field.into();
        self.load_bits(field.offset(), field.field().width);
    }

    /// Loads `width` bits that start `offset` bits after the cursor, and span at most two bytes.
    pub(super) fn load_bits(&mut self, offset: usize, width: usize) {
        let end = offset % 8 + width;
        let size = if end <= 8 { libc::BPF_B } else { libc::BPF_H };
        self.push(BPF_LD | size | BPF_IND, (offset / 8) as u32);
        if !end.is_multiple_of(8) {
            self.push(BPF_ALU | libc::BPF_RSH | BPF_K, (8 - end % 8) as u32);
        }
        if !offset.is_multiple_of(8) {
            self.push(BPF_ALU | libc::BPF_AND | BPF_K, (1 << width) - 1);
        }
    }

    pub(super) fn raise_to(&mut self, least: u32) {
        let [enough] = self.labels();
        self.push(BPF_JMP | libc::BPF_JGE | BPF_K, least).if_true = Some(enough);
        self.push(BPF_LD | libc::BPF_IMM, least);
        self.place(enough);
    }

    /// Moves the cursor, and keeps the value.
    pub(super) fn skip(&mut self, bytes: usize) {
        self.keep();
        self.push(BPF_LD | libc::BPF_IMM, bytes as u32);
        self.skip_value();
        self.recall();
    }

    /// Moves the cursor by the value times `unit`, plus `bytes`.
    pub(super) fn skip_units(&mut self, unit: usize, bytes: usize) {
        self.push(BPF_ALU | libc::BPF_MUL | BPF_K, unit as u32);
        self.push(BPF_ALU | BPF_ADD | BPF_K, bytes as u32);
        self.skip_value();
    }

    fn skip_value(&mut self) {
        self.push(BPF_ALU | BPF_ADD | BPF_X, 0);
        self.push(BPF_MISC | libc::BPF_TAX, 0);
    }

    /// Puts the value aside, until the next `keep` or `skip`.
    pub(super) fn keep(&mut self) {
        self.keep_in(0);
    }

    /// Puts the value in one of the scratch slots from 1 to 15, which nothing else overwrites.
    pub(super) fn keep_in(&mut self, slot: u32) {
        self.push(libc::BPF_ST, slot);
    }

    pub(super) fn recall(&mut self) {
        self.recall_from(0);
    }

    pub(super) fn recall_from(&mut self, slot: u32) {
        self.push(BPF_LD | libc::BPF_MEM, slot);
    }

    pub(super) fn if_equal(&mut self, value: impl Into<u32>, target: Label) {
        self.push(BPF_JMP | libc::BPF_JEQ | BPF_K, value.into()).if_true = Some(target);
    }

    pub(super) fn unless_equal(&mut self, value: impl Into<u32>, target: Label) {
        self.push(BPF_JMP | libc::BPF_JEQ | BPF_K, value.into()).if_false = Some(target);
    }

    /// Goes on only if the value is one of `values`.
    pub(super) fn unless_among(
        &mut self,
        values: impl IntoIterator<Item = impl Into<u32>>,
        target: Label,
    ) {
        let [found] = self.labels();
        values.into_iter().for_each(|value| self.if_equal(value, found));
        self.jump(target);
        self.place(found);
    }

    pub(super) fn unless_set(&mut self, bits: u32, target: Label) {
        self.push(BPF_JMP | libc::BPF_JSET | BPF_K, bits).if_false = Some(target);
    }

    pub(super) fn jump(&mut self, target: Label) {
        let test = self.push(BPF_JMP | libc::BPF_JEQ | BPF_K, 0);
        (test.if_true, test.if_false) = (Some(target), Some(target));
    }

    /// Ends the program, and keeps this many bytes of the frame.
    pub(super) fn finish(&mut self, bytes: u32) {
        self.push(BPF_RET | BPF_K, bytes);
    }

    fn push(&mut self, code: u32, constant: u32) -> &mut Instruction {
        let at = self.instructions.len();
        self.instructions.push(Instruction { code, constant, if_true: None, if_false: None });
        &mut self.instructions[at]
    }

    pub(super) fn assemble(&self) -> Vec<SockFilter> {
        let starts = self.starts();
        let mut code = Vec::new();
        for (at, instruction) in self.instructions.iter().enumerate() {
            let (operation, constant) = (instruction.code as u16, instruction.constant);
            let [if_true, if_false] = self.distances(at, &starts);
            if starts[at + 1] - starts[at] == 1 {
                code.push(SockFilter::new(operation, if_true as u8, if_false as u8, constant));
            } else {
                let jump = |by: usize| SockFilter::new((BPF_JMP | BPF_JA) as u16, 0, 0, by as u32);
                let test = SockFilter::new(operation, 0, 1, constant);
                code.extend([test, jump(if_true + 1), jump(if_false)]);
            }
        }
        code
    }

    /// Where each instruction's code starts, and then where all of it ends. A test jumps at most
    /// 255 instructions, so one with a farther target becomes three: the test and two long jumps.
    fn starts(&self) -> Vec<usize> {
        let mut starts: Vec<usize> = (0..=self.instructions.len()).collect();
        let needs_room = |at: &usize, starts: &[usize]| {
            starts[at + 1] - starts[*at] == 1
                && self.distances(*at, starts).iter().any(|distance| *distance > u8::MAX.into())
        };
        while let Some(at) = (0..self.instructions.len()).find(|at| needs_room(at, &starts)) {
            starts[at + 1..].iter_mut().for_each(|start| *start += 2);
        }
        starts
    }

    /// From the end of an instruction's code to its two targets.
    fn distances(&self, at: usize, starts: &[usize]) -> [usize; 2] {
        let Instruction { if_true, if_false, .. } = self.instructions[at];
        [if_true, if_false]
            .map(|target| target.map_or(0, |label| starts[self.places[label.0]] - starts[at + 1]))
    }
}
