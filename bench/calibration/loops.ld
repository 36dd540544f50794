/* A flat image that starts with its entry point, at the address where dsp.cc maps it. */
SECTIONS {
  . = 0x100000;
  .text : { KEEP(*(.text.entry)) *(.text*) *(.rodata*) }
  /DISCARD/ : { *(.eh_frame*) }
}
