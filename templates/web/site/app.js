const count = document.querySelector("output");
const button = document.querySelector("button");
const problem = document.querySelector("[role=alert]");

// Both of the backend's routes answer with the count.
async function show(method, path) {
  button.disabled = true;
  try {
    const response = await fetch(path, { method });
    const text = await response.text();
    if (!response.ok) throw new Error(text);
    count.textContent = text;
    problem.textContent = "";
  } catch (error) {
    problem.textContent = error.message;
  } finally {
    button.disabled = false;
  }
}

button.addEventListener("click", () => show("POST", "/increment"));
show("GET", "/count");
