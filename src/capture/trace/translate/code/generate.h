/*
 * Turns a plan into a superblock.
 *
 * Its entry moves the log pointer on by a word. Before each side exit, the code stores the head of
 * that exit's route in that same word, so an exit is one conditional jump straight to the next
 * superblock. An exit that is hardly ever taken makes its store after it has jumped. A call pushes
 * the program's own return address and logs the stack pointer. An indirect branch jumps through the
 * lookup table to an entry that checks the address, and logs its fork if it is right.
 *
 * Only the test for a full log changes the flags, and only just before an instruction of the
 * program that overwrites them all. Where there is none, it goes without.
 */
#pragma once

#include "capture/trace/translate/code/cache.h"

/* Bytes by which a thread can pass its log's limit before it notices. */
enum {
    LOG_SLACK = 128 * 1024
};

/* `first_route` is the plan's in the trace tables. The cache must have room. */
void generate_superblock(struct code_cache *cache, const struct superblock_plan *plan, site_id site,
                         route_id first_route);
