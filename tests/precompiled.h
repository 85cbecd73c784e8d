// What nearly every C++ test parses, compiled once for each test program.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "../dependencies/precompiled.h"
