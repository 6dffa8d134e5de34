// Mends what the theme leaves out for people who use a keyboard or a screen reader.

// Whatever scrolls sideways must be able to take focus, or the arrow keys cannot reach its far end.
function letKeyboardScroll() {
  for (const element of document.querySelectorAll(".bd-article :is(pre, div, figure, table)")) {
    if (element.scrollWidth > element.clientWidth && getComputedStyle(element).overflowX !== "visible") {
      element.tabIndex = 0;
    }
  }
}

addEventListener("load", letKeyboardScroll);
addEventListener("resize", letKeyboardScroll);
document.addEventListener("toggle", letKeyboardScroll, true);
