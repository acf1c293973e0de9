candor_test(ollama candor_engine candor_cpu candor_text)
