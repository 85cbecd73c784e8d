#include "errors.h"

#include <opsmith/core/error.h>

#include "gil.h"

namespace opsmith::python {
namespace {

void set_error(PyObject* type, const std::exception& error) {
  // A message may quote a path, which need not be UTF-8.
  const std::string_view text = error.what();
  const nb::object message = nb::steal(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace"));
  if (message.is_valid()) PyErr_SetObject(type, message.ptr());
}

/// Sets Python's error if `exception` is an Error, and otherwise rethrows it.
void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const ValueError& error) {
    set_error(PyExc_ValueError, error);
  } catch (const TypeError& error) {
    set_error(PyExc_TypeError, error);
  } catch (const IndexError& error) {
    set_error(PyExc_IndexError, error);
  } catch (const MemoryError& error) {
    set_error(PyExc_MemoryError, error);
  } catch (const Error& error) {
    set_error(PyExc_RuntimeError, error);
  }
}

}  // namespace

void set_python_error() noexcept {
  sleep_if_thread_is_ending();
  try {
    translate(std::current_exception(), nullptr);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    set_error(PyExc_RuntimeError, error);
  } catch (...) {
    PyErr_SetString(PyExc_RuntimeError, "a C++ exception that is no std::exception was thrown");
  }
}

void bind_errors() { nb::register_exception_translator(translate); }

}  // namespace opsmith::python
