"""The programs that ranks run. They use only the public interface of commsim."""
