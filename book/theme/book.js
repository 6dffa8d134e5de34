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

document.addEventListener("DOMContentLoaded", () => {
  // Markdown cannot say that a table's empty corner is no heading.
  for (const heading of document.querySelectorAll(".bd-article th")) {
    if (!heading.textContent.trim()) heading.replaceWith(document.createElement("td"));
  }
  // Named by their visible words, these can be pressed by voice.
  for (const control of document.querySelectorAll(".search-button-field, .cell summary")) {
    control.removeAttribute("aria-label");
  }
  // The theme button has a name already, and its three icons would each add another.
  for (const icon of document.querySelectorAll(".theme-switch")) {
    for (const name of ["title", "aria-labelledby"]) icon.removeAttribute(name);
    icon.querySelector("title")?.remove();
    icon.ariaHidden = "true";
  }
  // The book's title and search box lie outside every landmark.
  document.querySelector(".sidebar-primary-items__start")?.setAttribute("role", "region");
  document.querySelector(".sidebar-primary-items__start")?.setAttribute("aria-label", "The book");
});
