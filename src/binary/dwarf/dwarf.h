#pragma once
struct dwarf;
void dwarf_destroy(struct dwarf *dwarf);
