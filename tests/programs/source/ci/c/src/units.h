#pragma once

int digits(long number);
long kibibytes(long bytes);
