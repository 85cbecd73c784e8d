// Libraries build with hidden visibility; this marks what they export.
#pragma once

#define OPSMITH_API __attribute__((visibility("default")))
