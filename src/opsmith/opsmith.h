// Everything that a program needs to use the built-in ops.
#pragma once

#include <opsmith/autocast/autocast.h>
#include <opsmith/autograd/grad_mode.h>
#include <opsmith/autograd/vjp.h>
#include <opsmith/core/cpu_allocator.h>
#include <opsmith/core/cuda.h>
#include <opsmith/core/cuda_settings.h>
#include <opsmith/core/make_tensor.h>
#include <opsmith/core/parallel.h>
#include <opsmith/core/random.h>
#include <opsmith/dispatch/call_by_name.h>
#include <opsmith/dispatch/cuda_graph.h>
#include <opsmith/dispatch/kernels.h>
#include <opsmith/dispatch/observer.h>
#include <opsmith/dispatch/registry.h>
#include <opsmith/observers/call_graph.h>
#include <opsmith/observers/profiler.h>
#include <opsmith/observers/selection_recorder.h>
#include <opsmith/ops.h>
#include <opsmith/training/grad_scaler.h>
